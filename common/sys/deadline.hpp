#pragma once

#include <algorithm>
#include <chrono>
#include <climits>

namespace dpuo {

using Clock = std::chrono::steady_clock;

// The instant at which a wait gives up. A duration converts to one: wait(fd, 5s).
class Deadline {
 public:
  template <class Rep, class Period>
  Deadline(std::chrono::duration<Rep, Period> from_now)
      : at_(Clock::now() + std::chrono::duration_cast<Clock::duration>(from_now)) {}

  // For waits that end when the peer dies.
  static Deadline never() { return Deadline(Clock::time_point::max()); }

  [[nodiscard]] Clock::time_point at() const { return at_; }
  [[nodiscard]] bool passed() const { return Clock::now() >= at_; }

  // What is left, rounded up, as poll() takes it.
  [[nodiscard]] int poll_ms() const {
    if (at_ == Clock::time_point::max()) return -1;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(at_ - Clock::now()).count();
    return static_cast<int>(std::clamp<long long>(left, 0, INT_MAX));
  }

  friend bool operator<(const Deadline& a, const Deadline& b) { return a.at_ < b.at_; }

 private:
  explicit Deadline(Clock::time_point at) : at_(at) {}
  Clock::time_point at_;
};

}  // namespace dpuo
