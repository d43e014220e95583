#pragma once

#include <atomic>
#include <memory>

#include "client/policy/route_table.hpp"

namespace dpuo::mpi {

uint64_t now_ns();

// The time that this rank loses in posts and waits. It runs only while it has users, since two
// readings of the clock would double what we add to a small call.
class Stopwatch {
 public:
  void add_user() { ++users_; }
  void remove_user() { --users_; }
  [[nodiscard]] bool runs() const { return users_.load(std::memory_order_relaxed) > 0; }

  // Around a call of this thread.
  static void enter(uint64_t now);
  void leave(uint64_t now);
  // That call's time says nothing of any route: it is a barrier, or a collective of the host's.
  static void discard_call();
  // With the part of that call which has passed.
  [[nodiscard]] uint64_t read(uint64_t now) const;

 private:
  std::atomic<int> users_ = 0;
  std::atomic<uint64_t> lost_ns_ = 0;
};

inline Stopwatch stopwatch;

// Times one call for its series, from its post to the end of the wait that completes it. Whatever
// the program loses meanwhile counts, since one route may only shift a loss to another request.
class Sample {
 public:
  // `owner` keeps the series. Times are scaled to the least size of its class.
  Sample(std::shared_ptr<const void> owner, policy::Series& series, const policy::SeriesKey& key,
         uint64_t bytes);
  ~Sample() { stopwatch.remove_user(); }
  Sample(const Sample&) = delete;
  Sample& operator=(const Sample&) = delete;

  // A blocking call has no such moment.
  void posted();
  // Under the runtime's lock.
  void end();

 private:
  std::shared_ptr<const void> owner_;
  policy::Series& series_;
  bool on_dpu_;
  double scale_;
  uint64_t began_ = now_ns();
  uint64_t posted_ = 0;
  uint64_t reading_ = 0;  // of the stopwatch, at that moment
};

// Null for a call that is not timed.
using SamplePtr = std::unique_ptr<Sample>;

}  // namespace dpuo::mpi
