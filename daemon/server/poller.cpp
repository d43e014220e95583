#include "daemon/server/poller.hpp"

#include <poll.h>

#include <algorithm>
#include <array>

#include "common/sys/error.hpp"

namespace dpuo::daemon {

Poller::Watch::Watch(Poller& poller, int fd, std::function<void()> ready, uint32_t events)
    : poller_(poller), fd_(fd), ready_(std::move(ready)) {
  epoll_event event{events, {.ptr = this}};
  if (epoll_ctl(poller.epoll_.get(), EPOLL_CTL_ADD, fd, &event) != 0) fail_errno("epoll_ctl");
}

Poller::Watch::~Watch() {
  epoll_ctl(poller_.epoll_.get(), EPOLL_CTL_DEL, fd_, nullptr);
}

Poller::Poller() : epoll_(checked_fd(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")) {}

void Poller::poll(int timeout_ms) {
  std::array<epoll_event, 64> events{};
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), timeout_ms);
  if (count < 0 && errno != EINTR) fail_errno("epoll_wait");
  for (int i = 0; i < count; ++i) {
    const auto* watch = static_cast<Watch*>(events[i].data.ptr);
    if (watch != nullptr) watch->ready_();
  }
}

void Poller::poll_until(Clock::time_point until) {
  const int64_t left = std::max<int64_t>(std::chrono::nanoseconds(until - Clock::now()).count(), 0);
  const timespec timeout{left / 1'000'000'000, left % 1'000'000'000};
  pollfd entry{epoll_.get(), POLLIN, 0};
  if (ppoll(&entry, 1, &timeout, nullptr) != 0) poll(0);
}

}  // namespace dpuo::daemon
