#pragma once

#include <sched.h>

#include <algorithm>
#include <atomic>

#include "common/sys/deadline.hpp"

namespace dpuo {

// Decides whether to wait for the next event awake. Waking up costs about as much as a round trip,
// so that pays for a moment after work. It does not pay beside a busy process: there each yield
// gives a whole time slice away, while a sleeper gets the core back at once.
class Spin {
 public:
  // A yield that lasts over `long_yield` is taken as the sign of a busy process.
  Spin(Clock::duration length, Clock::duration long_yield)
      : length_(length), long_yield_(long_yield) {}

  [[nodiscard]] bool pays(Clock::time_point last_work, Clock::time_point now) const {
    return now - last_work < length_ && now >= crowded_until_.load(std::memory_order_relaxed);
  }

  // Any thread may call it. Returns the time after it.
  Clock::time_point yield(Clock::time_point now) {
    if (now < alone_until_.load(std::memory_order_relaxed)) return now;
    sched_yield();
    const Clock::time_point after = Clock::now();
    note_yield(now, after);
    return after;
  }

  void note_yield(Clock::time_point before, Clock::time_point after) {
    // Where nobody else wants the core, asking at every turn only delays each message.
    if (after - before > kEmptyYield) {
      empty_yields_ = 0;
    } else if (++empty_yields_ > kYieldsUntilAlone) {
      alone_until_ = after + kAloneTime;
    }
    if (after - before <= long_yield_) return;
    // A daemon that has stopped yielding looks busy to others on its core, and they would keep each
    // other in that state. So the pause starts short, and grows only while long yields recur.
    const bool recurs = before - crowded_until_.load() < kLongestPause;
    pause_ = std::clamp(recurs ? 2 * pause_.load() : kFirstPause, kFirstPause, kLongestPause);
    crowded_until_ = after + pause_.load();
  }

 private:
  static constexpr std::chrono::microseconds kEmptyYield{3};
  static constexpr uint64_t kYieldsUntilAlone = 1000;
  static constexpr std::chrono::microseconds kAloneTime{20};
  static constexpr std::chrono::milliseconds kFirstPause{4};
  static constexpr std::chrono::milliseconds kLongestPause{100};

  Clock::duration length_;
  Clock::duration long_yield_;
  std::atomic<uint64_t> empty_yields_ = 0;  // in a row
  std::atomic<Clock::time_point> alone_until_{};
  std::atomic<std::chrono::milliseconds> pause_{};
  std::atomic<Clock::time_point> crowded_until_{};
};

}  // namespace dpuo
