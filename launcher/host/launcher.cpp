#include "launcher/host/launcher.hpp"

#include <poll.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "common/sys/file.hpp"
#include "common/sys/log.hpp"
#include "common/sys/process.hpp"
#include "common/sys/socket.hpp"
#include "common/sys/version.hpp"
#include "common/text/text.hpp"
#include "launcher/host/job_end.hpp"
#include "launcher/host/job_log.hpp"
#include "launcher/host/keeper.hpp"
#include "launcher/host/leases.hpp"
#include "launcher/host/leave_job.hpp"
#include "launcher/host/requests.hpp"
#include "launcher/host/status.hpp"
#include "launcher/protocol/ask_launcher.hpp"
#include "launcher/protocol/resident.hpp"

namespace dpuo::launcher {
namespace {

using namespace std::chrono_literals;

constexpr auto kTick = 1s;
constexpr auto kHousekeepingInterval = 10min;
constexpr auto kSuccessorInterval = 10s;     // a release that is half installed may not start
constexpr size_t kMaxPluginRequests = 2048;  // each task of a starting step makes one
// Each rank of a starting step may make one. A caller that is turned away tries again.
constexpr size_t kMaxRequestsOfUser = 256;
constexpr size_t kMaxRequestsOfUsers = 1024;
constexpr size_t kSureRequestsOfUser = 4;  // whatever the others have under way

Fd listen_for_users(const char* path) {
  unlink(path);
  Fd listener = unix_listen(path);
  if (chmod(path, 0666) != 0) fail_errno("cannot open up {}", path);
  return listener;
}

// They ask again, and so reach the next launcher. A connection has the name of its listener.
void hang_up_on_callers() {
  for (const std::string& name : list_folder("/proc/self/fd")) {
    const auto fd = static_cast<int>(parse_number(name).value_or(0));
    sockaddr_un address{};
    socklen_t size = sizeof address - 1;
    if (getsockname(fd, reinterpret_cast<sockaddr*>(&address), &size) == 0 &&
        address.sun_family == AF_UNIX &&
        std::string_view(address.sun_path).starts_with(kStateFolder)) {
      shutdown(fd, SHUT_RDWR);
    }
  }
}

class Launcher {
 public:
  Launcher(Residence residence, bool background)
      : residence_(std::move(residence)), background_(background) {}

  [[noreturn]] void run() {
    for (Deadline next_tick = 0s;;) {
      std::array<pollfd, 3> fds{{{residence_.listener(), POLLIN},
                                 {query_listener_.get(), POLLIN},
                                 {start_listener_.get(), POLLIN}}};
      poll(fds.data(), fds.size(), next_tick.poll_ms());
      try {
        if (fds[0].revents != 0) accept_plugin();
        if (fds[1].revents != 0) accept_user(query_listener_);
        if (fds[2].revents != 0) accept_user(start_listener_);
        if (!next_tick.passed()) continue;
        next_tick = kTick;
        tick();
      } catch (const std::exception& error) {
        log_error("launcher", "{}", error.what());
      }
    }
  }

 private:
  void accept_plugin() {
    Fd connection = accept_connection(residence_.listener());
    if (!connection || requests_.size() >= kMaxPluginRequests) return;
    requests_.start(
        [this, connection = std::move(connection)] { serve_plugin(table_, connection); });
  }

  void accept_user(const Fd& listener) {
    Fd connection = accept_connection(listener.get());
    if (!connection) return;
    const uid_t uid = peer_of(connection).uid;
    std::erase_if(users_, [](const auto& entry) { return entry.second.requests.size() == 0; });
    size_t all = 0;
    for (const auto& entry : users_) all += entry.second.requests.size();
    User& user = users_.try_emplace(uid, uid).first->second;
    const size_t limit = all < kMaxRequestsOfUsers ? kMaxRequestsOfUser : kSureRequestsOfUser;
    if (user.requests.size() >= limit) return;
    user.requests.start([this, &user, connection = std::move(connection)] {
      serve_user(table_, connection, user);
    });
  }

  void tick() {
    if (!residence_.intact()) hand_over();
    {
      const std::lock_guard lock(table_.mutex);
      end_if_obsolete();
      adopt_jobs(table_);
    }
    renew_leases(table_);
    if (chores_.size() == 0) chores_.start([this] { do_chores(); });
    if (background_) keeper_.ensure();
  }

  // A new launcher has taken the socket and waits, or else the keeper or the next job starts one.
  [[noreturn]] void hand_over() {
    log_warning("launcher", "{} was taken or removed; handing over to a new launcher",
                kLauncherSocket);
    // Lets requests end, and a removal that is under way, which would take the records.
    std::this_thread::sleep_for(200ms);
    const std::lock_guard lock(table_.mutex);
    try {
      save_jobs(table_);
    } catch (const Error& error) {
      log_error("launcher", "the jobs' records stay as they were: {}", error.what());
    }
    // Users' programs cannot be handed over, so we go on carrying their streams, and nothing else.
    residence_ = {};
    query_listener_.reset();
    start_listener_.reset();
    hang_up_on_callers();
    keeper_ = {};
    while (Carrier::any_busy()) std::this_thread::sleep_for(100ms);
    _exit(0);
  }

  // Needs the mutex. In the background, a replaced launcher stays until its successor has started.
  void end_if_obsolete() {
    if (!table_.jobs.empty() || requests_.size() > 0 || chores_.size() > 0) return;
    const std::string installed = file_identity(program_);
    if (installed == program_identity_ || (background_ && !installed.empty())) return;
    log_info("launcher", "{} was replaced or removed; ending", program_);
    _exit(0);
  }

  // A step in a PID namespace of its job's cannot do this.
  void call_successor() {
    if (!background_ || file_identity(program_) == program_identity_) return;
    if (!next_successor_.passed()) return;
    next_successor_ = kSuccessorInterval;
    replace_other_launcher(program_);
  }

  // What may take long, and so must not delay a heartbeat.
  void do_chores() {
    try {
      call_successor();
      end_abandoned(table_);
      repeat_stops(table_);
      const std::lock_guard lock(table_.mutex);
      if (!housekeeping_.passed() || !table_.keep_logs_hours) return;
      housekeeping_ = kHousekeepingInterval;
      if (background_) log_to("launcher.log");
      remove_old_job_logs(*table_.keep_logs_hours,
                          [&](uint32_t job) { return table_.jobs.contains(job); });
    } catch (const std::exception& error) {
      log_error("launcher", "{}", error.what());
    }
  }

  Residence residence_;
  bool background_;
  Fd query_listener_ = listen_for_users(kQuerySocket);
  Fd start_listener_ = listen_for_users(kStartSocket);
  std::string program_ = own_program();
  std::string program_identity_ = file_identity(program_);
  JobTable table_;
  Keeper keeper_;
  ThreadGroup requests_;
  ThreadGroup chores_;
  std::map<uid_t, User> users_;
  Deadline housekeeping_ = 0s;
  Deadline next_successor_ = 0s;
};

}  // namespace

void run_launcher(bool background) {
  if (geteuid() != 0) fail(Errc::denied, "the launcher must run as root");
  refuse_job_pids();
  if (background) {
    detach();
    leave_job_mounts();
    leave_slurm_cgroups();
  }
  umask(022);
  (void)signal(SIGPIPE, SIG_IGN);
  raise_soft_limit(RLIMIT_NOFILE);
  std::optional<Residence> residence =
      Residence::claim(kStateFolder, "launcher", Residence::Predecessor::leaves);
  if (!residence) return;
  make_folders(kJobsFolder, 0755);
  Launcher launcher(std::move(*residence), background);
  if (background) log_to("launcher.log");
  log_info("launcher", "release {} started as pid {}", release_version(), getpid());
  launcher.run();
}

}  // namespace dpuo::launcher
