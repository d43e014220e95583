#include "launcher/protocol/resident.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "common/sys/error.hpp"
#include "common/sys/file.hpp"
#include "common/sys/process.hpp"
#include "common/sys/socket.hpp"
#include "common/text/text.hpp"

namespace dpuo::launcher {
namespace {

constexpr off_t kMaxLogBytes = off_t{16} << 20;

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

Fd connect_or_start(const std::string& socket, const std::vector<std::string>& argv,
                    Deadline deadline) {
  try {
    return unix_connect(socket, deadline);
  } catch (const Error& error) {
    if (error.code() != Errc::not_found && error.code() != Errc::unreachable) throw;
  }
  const CommandResult start = run_command(
      {.argv = argv, .environment = {{"PATH", kSystemPath}}, .prepare = become_root}, deadline);
  std::string_view complaint = trim(start.output);
  constexpr std::string_view kPrefix = "dpu-offload: ";
  if (complaint.starts_with(kPrefix)) complaint.remove_prefix(kPrefix.size());
  try {
    return unix_connect(socket, deadline);
  } catch (const Error& error) {
    if (complaint.empty()) throw Error(Errc::closed, error.what());
    throw Error(Errc::system, std::string(complaint));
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
  Fd fd(open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK,
             0600));
  if (!fd) fail_errno("cannot write {}", path);
  return fd;
}

void log_to(const std::string& name) {
  Fd file;
  try {
    file = open_log(sformat("{}/{}", kLogFolder, name), kMaxLogBytes);
  } catch (const Error&) {
    file.reset(open("/dev/null", O_WRONLY | O_CLOEXEC));  // a full disk must not stop jobs
  }
  dup2(file.get(), STDOUT_FILENO);
  dup2(file.get(), STDERR_FILENO);
}

std::optional<Residence> Residence::claim(const std::string& folder, const std::string& name) {
  make_folders(folder, 0755);
  const std::string stem = folder + "/" + name;
  // Held only until the socket listens, so that the loser of a race can connect at once.
  const Fd turn = open_lock(stem + ".lock");
  if (flock(turn.get(), LOCK_EX) != 0) fail_errno("cannot lock {}.lock", stem);

  Residence residence;
  residence.lock_ = open_lock(stem + ".pid");
  if (flock(residence.lock_.get(), LOCK_EX | LOCK_NB) != 0) return std::nullopt;
  // The pid is a courtesy, so a full disk may leave it out.
  if (ftruncate(residence.lock_.get(), 0) == 0) dprintf(residence.lock_.get(), "%d\n", getpid());

  residence.socket_path_ = stem + ".sock";
  unlink(residence.socket_path_.c_str());
  const mode_t earlier_mask = umask(0177);
  residence.listener_ = unix_listen(residence.socket_path_);
  umask(earlier_mask);
  residence.socket_identity_ = file_identity(residence.socket_path_);
  return residence;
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
