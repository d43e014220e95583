#pragma once

#include <poll.h>

#include <functional>
#include <vector>

#include "common/sys/deadline.hpp"

namespace dpuo::launcher {

// One turn of an event loop: everything says what it waits for, then run() waits once.
class Poller {
 public:
  void watch(int fd, short events, std::function<void()> on_ready) {
    if (fd < 0) return;
    fds_.push_back({fd, events, 0});
    handlers_.push_back(std::move(on_ready));
  }

  void wake_by(Deadline deadline) { wake_ = std::min(wake_, deadline); }

  void run() {
    if (poll(fds_.data(), fds_.size(), wake_.poll_ms()) <= 0) return;
    for (size_t i = 0; i < fds_.size(); ++i) {
      if (fds_[i].revents != 0) handlers_[i]();
    }
  }

 private:
  std::vector<pollfd> fds_;
  std::vector<std::function<void()>> handlers_;
  Deadline wake_ = Deadline::never();
};

}  // namespace dpuo::launcher
