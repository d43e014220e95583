#pragma once

#include <sys/epoll.h>

#include <functional>

#include "common/sys/deadline.hpp"
#include "common/sys/fd.hpp"

namespace dpuo::daemon {

class Poller {
 public:
  // Watches a descriptor, which must outlive it. `ready` only takes note: it destroys no Watch.
  class Watch {
   public:
    Watch(Poller& poller, int fd, std::function<void()> ready, uint32_t events = EPOLLIN);
    ~Watch();
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;

   private:
    friend Poller;
    Poller& poller_;
    int fd_;
    std::function<void()> ready_;
  };

  Poller();
  // For a UCX worker, whose events only end a poll().
  [[nodiscard]] int fd() const { return epoll_.get(); }

  void poll(int timeout_ms);
  // Unlike that, it can wait for less than a millisecond.
  void poll_until(Clock::time_point until);

 private:
  Fd epoll_;
};

}  // namespace dpuo::daemon
