#include "spank/shepherd.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "common/sys/proc_info.hpp"
#include "common/sys/signals.hpp"
#include "launcher/protocol/poller.hpp"
#include "launcher/protocol/run_messages.hpp"
#include "spank/refusal.hpp"

namespace dpuo::spank {
namespace {

constexpr std::chrono::seconds kTimeForTaskToEnd{2};

sigset_t every_signal() {
  sigset_t set;
  sigfillset(&set);
  return set;
}

// Slurm signals all of a step's processes, so the task needs none passed on. But it may signal a
// batch script alone, by our pid. A second child, which only listens, tells the two cases apart.
class Witness {
 public:
  explicit Witness(const Fd& signals) {
    Fd theirs;
    std::tie(heard_, theirs) = make_pipe();
    const pid_t parent = getpid();
    if (fork() != 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close_from(std::max(signals.get(), theirs.get()) + 1);
    while (getppid() == parent && wait_for(signals.get(), POLLIN, Deadline::never())) {
      const auto number = static_cast<char>(next_signal(signals));
      if (write(theirs.get(), &number, 1) < 0) break;
    }
    _exit(0);
  }

  bool also_got(int number) {
    const Deadline deadline = std::chrono::milliseconds(100);
    char heard = 0;
    while (!got_.contains(number) && wait_for(heard_.get(), POLLIN, deadline) &&
           read(heard_.get(), &heard, 1) == 1) {
      got_.insert(heard);
    }
    return got_.erase(number) > 0;
  }

 private:
  Fd heard_;
  std::set<int> got_;
};

class Shepherd {
 public:
  Shepherd(const Call& call, std::vector<Fd> links, pid_t task)
      : call_(call), links_(std::move(links)), task_(task) {}

  [[noreturn]] void run() {
    try {
      prctl(PR_SET_NAME, "dpuo-shepherd");
      keep_only_links();
      if (task_ != 0) await_task();
      if (step_has_failed()) signal_descendants(SIGKILL);
      const int exit_code = await_verdict();
      if (exit_code != 0) _exit(exit_code);
      if (step_has_failed()) _exit(1);  // srun gives the highest, and so the program's
    } catch (const std::exception& error) {
      signal_descendants(SIGKILL);
      const bool lost = failure_of(error).code == Errc::closed;
      refuse_task(call_,
                  {Errc::invalid, sformat("--dpu-run: {}", lost ? kSupervisorLost : error.what())});
      _exit(1);
    }
    if (WIFSIGNALED(*status_)) die_of(WTERMSIG(*status_));
    _exit(WEXITSTATUS(*status_));
  }

 private:
  // Slurm and PMI must see the task's descriptors close when it closes them.
  void keep_only_links() {
    int highest = STDERR_FILENO;
    for (const Fd& link : links_) highest = std::max(highest, link.get());
    for (int fd = 0; fd < highest; ++fd) {
      const auto is_this = [&](const Fd& link) { return link.get() == fd; };
      if (fd != STDERR_FILENO && std::ranges::none_of(links_, is_this)) close(fd);
    }
    close_from(highest + 1);
  }

  void await_task() {
    const sigset_t all = every_signal();
    signals_ = checked_fd(signalfd(-1, &all, SFD_NONBLOCK), "signalfd");
    if (is_batch_step(call_.item<uint32_t>(S_JOB_STEPID))) witness_.emplace(signals_);
    while (!status_) {
      launcher::Poller poller;
      poller.watch(signals_.get(), POLLIN, [this] { take_signal(); });
      for (const Fd& link : links_) {
        poller.watch(link.get(), POLLIN, [&] {
          receive_message<launcher::EndTask>(link.get(), Deadline::never());
          end_task();
        });
      }
      poller.wake_by(kill_at_);
      poller.run();
      if (!kill_at_.passed() || status_) continue;
      kill(task_, SIGKILL);
      kill_at_ = Deadline::never();
    }
  }

  void end_task() {
    signal_descendants(SIGTERM);
    kill_at_ = std::min<Deadline>(kill_at_, kTimeForTaskToEnd);
    told_to_end_ = true;
  }

  [[nodiscard]] bool step_has_failed() const {
    if (!status_ || told_to_end_) return true;
    return WIFSIGNALED(*status_) && WTERMSIG(*status_) == launcher::kStepFailedSignal;
  }

  void take_signal() {
    const int number = next_signal(signals_);
    if (number == SIGCHLD) {
      int status = 0;
      for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (ended == task_) status_ = status;
      }
    } else if (number == launcher::kStepFailedSignal) {
      end_task();
    } else if (witness_ ? !witness_->also_got(number) : number == SIGHUP && is_hung_up()) {
      kill(task_, number);
    }
  }

  // Under --pty we lead the session, and so are the one to hear of it.
  static bool is_hung_up() { return wait_for(STDERR_FILENO, 0, std::chrono::seconds(0)); }

  int await_verdict() {
    for (const Fd& link : links_)
      send_message(link.get(), launcher::TaskEnded{}, Deadline::never());
    int exit_code = 0;
    for (const Fd& link : links_) {
      Frame answer;
      while (answer.type != launcher::Verdict::kType)
        answer = receive_frame(link.get(), Deadline::never());
      exit_code = std::max(exit_code, answer.as<launcher::Verdict>().exit_code);
    }
    return exit_code;
  }

  const Call& call_;
  std::vector<Fd> links_;
  pid_t task_;
  Fd signals_;
  std::optional<Witness> witness_;
  std::optional<int> status_;
  bool told_to_end_ = false;
  Deadline kill_at_ = Deadline::never();
};

sigset_t block_signals() {
  const sigset_t all = every_signal();
  sigset_t before;
  sigprocmask(SIG_SETMASK, &all, &before);
  return before;
}

}  // namespace

void fork_under_shepherd(const Call& call, std::vector<Fd> links) {
  sigset_t before = block_signals();
  (void)signal(launcher::kStepFailedSignal, SIG_DFL);
  sigdelset(&before, launcher::kStepFailedSignal);
  (void)signal(SIGCHLD, SIG_DFL);
  prctl(PR_SET_CHILD_SUBREAPER, 1);  // proctrack/linuxproc loses a process whose parent we end
  const pid_t task = fork();
  if (task < 0) fail_errno("cannot fork");
  if (task > 0) Shepherd(call, std::move(links), task).run();
  sigprocmask(SIG_SETMASK, &before, nullptr);
  call.set_variable("SLURM_TASK_PID", std::to_string(getpid()));
}

void end_unstarted_task(const Call& call, std::vector<Fd> links) {
  block_signals();
  Shepherd(call, std::move(links), 0).run();
}

}  // namespace dpuo::spank
