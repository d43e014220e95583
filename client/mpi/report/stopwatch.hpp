#pragma once

#include <atomic>

#include "client/mpi/policy/trial.hpp"

namespace dpuo::mpi {

// The time that this rank loses in posts and waits. It runs only while it has users, since two
// readings of the clock would double what we add to a small call.
class Stopwatch {
 public:
  void add_user() { ++users_; }
  void remove_user() { --users_; }
  [[nodiscard]] bool runs() const { return users_.load(std::memory_order_relaxed) > 0; }

  void add(uint64_t lost_ns) { lost_ns_.fetch_add(lost_ns, std::memory_order_relaxed); }
  // Waits are counted always. Threads may lose one, which is harmless.
  void count_wait() {
    waits_.store(waits_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }
  [[nodiscard]] Reading read() const { return {lost_ns_.load(), waits_.load()}; }

 private:
  std::atomic<int> users_ = 0;
  std::atomic<uint64_t> lost_ns_ = 0;
  std::atomic<uint64_t> waits_ = 0;
};

inline Stopwatch stopwatch;

}  // namespace dpuo::mpi
