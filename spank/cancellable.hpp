#pragma once

#include <array>
#include <csignal>

namespace dpuo::spank {

// Until its exec, a task has slurmstepd's signal mask and handlers, and so would sit out Ctrl-C and
// scancel until the SIGKILL that follows. While one of these lives, they end it.
class Cancellable {
 public:
  Cancellable() {
    struct sigaction by_default {};
    by_default.sa_handler = SIG_DFL;
    sigset_t signals{};
    sigemptyset(&signals);
    for (size_t i = 0; i < kSignals.size(); ++i) {
      sigaction(kSignals[i], &by_default, &actions_[i]);
      sigaddset(&signals, kSignals[i]);
    }
    pthread_sigmask(SIG_UNBLOCK, &signals, &mask_);
  }
  Cancellable(const Cancellable&) = delete;
  Cancellable& operator=(const Cancellable&) = delete;
  ~Cancellable() {
    pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &actions_[i], nullptr);
  }

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM};
  std::array<struct sigaction, kSignals.size()> actions_{};
  sigset_t mask_{};
};

}  // namespace dpuo::spank
