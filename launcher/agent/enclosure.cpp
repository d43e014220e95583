#include "launcher/agent/enclosure.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>

#include "common/sys/error.hpp"
#include "common/sys/file.hpp"
#include "common/sys/proc_info.hpp"
#include "common/sys/process.hpp"
#include "common/sys/socket.hpp"

namespace dpuo::launcher {
namespace {

Fd pid_namespace_of(const std::string& process) {
  const std::string path = sformat("/proc/{}/ns/pid", process);
  return checked_fd(open(path.c_str(), O_RDONLY | O_CLOEXEC), path.c_str());
}

// When this goes, our children are born in our own PID namespace again.
class OwnNamespace {
 public:
  OwnNamespace() = default;
  OwnNamespace(const OwnNamespace&) = delete;
  OwnNamespace& operator=(const OwnNamespace&) = delete;
  ~OwnNamespace() {
    if (left && setns(own_.get(), CLONE_NEWPID) != 0) std::abort();  // or jobs would get mixed
  }

  bool left = false;

 private:
  Fd own_ = pid_namespace_of("self");
};

}  // namespace

Enclosure::Enclosure() {
  Fd their_link;
  std::tie(link_, their_link) = socket_pair();
  OwnNamespace own;
  own.left = unshare(CLONE_NEWPID) == 0;
  if (!own.left) {
    fail_errno(
        "the agent cannot make a PID namespace, for which it needs CAP_SYS_ADMIN, as this "
        "release's systemd unit gives it");
  }
  pid_ = spawn({.argv = {parent_folder(own_program()) + "/dpu-offload-enclosure"},
                .fds = {-1, -1, STDERR_FILENO, their_link.get()},
                .prepare = [] { return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0; }});
}

Enclosure::~Enclosure() {
  if (cpu_ms_) return;
  kill();
  waitpid(pid_, nullptr, 0);
}

void Enclosure::with_children_inside(const std::function<void()>& start) const {
  OwnNamespace own;
  own.left = setns(pid_namespace_of(std::to_string(pid_)).get(), CLONE_NEWPID) == 0;
  if (!own.left) fail_errno("cannot enter the job's PID namespace");
  start();
}

void Enclosure::signal_all(int number) const {
  if (cpu_ms_) return;
  for (const pid_t member : namespace_members(pid_)) ::kill(member, number);
}

void Enclosure::kill() const {
  if (!cpu_ms_) ::kill(pid_, SIGKILL);
}

bool Enclosure::has_ended() {
  rusage used{};
  if (!cpu_ms_ && wait4(pid_, nullptr, WNOHANG, &used) == pid_) cpu_ms_ = cpu_ms_of(used);
  return cpu_ms_.has_value();
}

}  // namespace dpuo::launcher
