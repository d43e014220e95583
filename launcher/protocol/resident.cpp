#include "launcher/protocol/resident.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <thread>

#include "common/sys/error.hpp"
#include "common/sys/file.hpp"
#include "common/sys/process.hpp"
#include "common/sys/socket.hpp"
#include "common/text/text.hpp"

namespace dpuo::launcher {
namespace {

using namespace std::chrono_literals;

constexpr off_t kMaxLogBytes = off_t{16} << 20;
// A launcher looks at its socket every second, and then takes 200 ms to leave.
constexpr auto kTimeToLeave = 2s;

// slurmstepd may have lent its effective uid to the user for a moment.
bool become_root() {
  return setresuid(0, 0, 0) == 0 && setresgid(0, 0, 0) == 0;
}

// Root's alone, since any reader could hold a lock on it.
Fd open_lock(const std::string& path) {
  Fd fd(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (!fd) fail_errno("cannot create {}", path);
  return fd;
}

}  // namespace

ucred peer_of(const Fd& connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    fail_errno("cannot tell who has connected");
  }
  return peer;
}

std::optional<pid_t> other_program_at(const std::string& socket, const std::string& program) {
  pid_t pid = 0;
  try {
    pid = peer_of(unix_connect(socket, 1s)).pid;
  } catch (const Error&) {
    return std::nullopt;
  }
  struct stat ours {};
  struct stat theirs {};
  if (pid == 0 || stat(program.c_str(), &ours) != 0) return std::nullopt;
  if (stat(sformat("/proc/{}/exe", pid).c_str(), &theirs) != 0) {
    return errno == ESTALE ? std::optional(pid) : std::nullopt;  // replaced on a file server
  }
  if (theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino) return std::nullopt;
  return pid;
}

std::string start_resident(const std::vector<std::string>& argv, Deadline deadline) {
  const CommandResult start = run_command(
      {.argv = argv, .environment = {{"PATH", kSystemPath}}, .prepare = become_root}, deadline);
  std::string_view complaint = trim(start.output);
  constexpr std::string_view kPrefix = "dpu-offload: ";
  if (complaint.starts_with(kPrefix)) complaint.remove_prefix(kPrefix.size());
  return std::string(complaint);
}

Fd connect_or_start(const std::string& socket, const std::vector<std::string>& argv,
                    Deadline deadline) {
  try {
    return unix_connect(socket, deadline);
  } catch (const Error& error) {
    if (error.code() != Errc::not_found && error.code() != Errc::unreachable) throw;
  }
  const std::string complaint = start_resident(argv, deadline);
  try {
    return unix_connect(socket, deadline);
  } catch (const Error& error) {
    if (complaint.empty()) throw Error(Errc::closed, error.what());
    throw Error(Errc::system, complaint);
  }
}

void detach() {
  const pid_t child = fork();
  if (child < 0) fail_errno("cannot fork");
  if (child > 0) _exit(0);
  setsid();
  if (chdir("/") != 0) fail_errno("cannot enter /");
}

Fd open_log(const std::string& path, off_t limit) {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 && status.st_size > limit) {
    (void)rename(path.c_str(), (path + ".1").c_str());
  }
  make_folders(parent_folder(path), 0755);
  // Without O_NONBLOCK, an owner's lease on the file would hold us up.
  Fd fd(
      open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600));
  if (!fd) fail_errno("cannot write {}", path);
  return fd;
}

void log_to(const std::string& name) {
  Fd file;
  try {
    file = open_log(sformat("{}/{}", kLogFolder, name), kMaxLogBytes);
    append_lines(file.get(), "");  // ends a line that an earlier process left unfinished
  } catch (const Error&) {
    if (!file)
      file.reset(open("/dev/null", O_WRONLY | O_CLOEXEC));  // a full disk must not stop jobs
  }
  dup2(file.get(), STDOUT_FILENO);
  dup2(file.get(), STDERR_FILENO);
}

std::optional<Residence> Residence::claim(const std::string& folder, const std::string& name,
                                          Predecessor predecessor) {
  make_folders(folder, 0755);
  const std::string stem = folder + "/" + name;
  // Held only until the claim is settled, so that the loser of a race can connect at once.
  const Fd turn = open_lock(stem + ".lock");
  if (flock(turn.get(), LOCK_EX) != 0) fail_errno("cannot lock {}.lock", stem);

  Residence residence;
  residence.lock_ = open_lock(stem + ".pid");
  residence.socket_path_ = stem + ".sock";
  if (residence.lock_by(0s)) {
    residence.listen();
  } else {
    if (predecessor == Predecessor::stays) return std::nullopt;
    const std::optional<pid_t> holder = other_program_at(residence.socket_path_, "/proc/self/exe");
    if (!holder) return std::nullopt;
    // It saves its jobs and ends when it sees that its socket is gone. Callers queue at ours.
    residence.listen();
    if (!residence.lock_by(kTimeToLeave)) kill(*holder, SIGKILL);
    if (!residence.lock_by(10s))
      fail(Errc::busy, "pid {} does not let go of {}.pid", *holder, stem);
  }
  // The pid is a courtesy, so a full disk may leave it out.
  if (ftruncate(residence.lock_.get(), 0) == 0) dprintf(residence.lock_.get(), "%d\n", getpid());
  return residence;
}

bool Residence::lock_by(Deadline deadline) const {
  while (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    if (deadline.passed()) return false;
    std::this_thread::sleep_for(10ms);
  }
  return true;
}

void Residence::listen() {
  unlink(socket_path_.c_str());
  const mode_t earlier_mask = umask(0177);
  listener_ = unix_listen(socket_path_);
  umask(earlier_mask);
  socket_identity_ = file_identity(socket_path_);
}

bool Residence::intact() const {
  return file_identity(socket_path_) == socket_identity_;
}

std::string file_identity(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return "";
  return sformat("{}:{}:{}:{}.{}", status.st_dev, status.st_ino, status.st_size,
                 status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

}  // namespace dpuo::launcher
