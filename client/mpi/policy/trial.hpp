#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

// when=faster: times both routes for one kind and size of call, and keeps the one on which the
// program loses less. This file knows nothing of MPI.
namespace dpuo::mpi {

// A rank's running totals; see Stopwatch.
struct Reading {
  uint64_t lost_ns = 0;  // in posts and waits
  uint64_t waits = 0;
};

// Sizes from one power of two to the next are alike.
inline int size_class_of(uint64_t bytes) {
  return 63 - __builtin_clzll(bytes | 1);
}

// What a trial has shown. The findings of several ranks add up, field by field.
struct Finding {
  // The median time lost for one call, in nanoseconds.
  uint64_t dpu_before = 0;
  uint64_t host = 0;
  uint64_t dpu_after = 0;
  uint64_t pairs = 0;      // of one sample from each route
  uint64_t host_wins = 0;  // among them
  uint64_t ranks = 0;      // that have samples of both
  uint64_t vetoes = 0;

  [[nodiscard]] uint64_t dpu() const { return (dpu_before + dpu_after) / 2; }
  [[nodiscard]] bool is_valid() const { return ranks != 0 && vetoes == 0; }
  [[nodiscard]] bool favours_dpu(bool on_dpu_now) const;
  // The turns until the next trial, so that trials cost little whichever route is slower.
  [[nodiscard]] uint64_t affordable_pause() const;
};

// For a sender whose last trial began at turn `last` of its series: where the next one does.
uint64_t next_trial_of_messages(uint64_t last, const Finding& finding, bool on_dpu);

// A trial is some turns on the DPU, some on the host, and some on the DPU again, so that a program
// that changes its pace does not pass for a faster route. Then its result holds for a pause.
//
// The route of a turn depends only on the number of turns and on what conclude() was given, so
// ranks that share those choose alike.
class Trial {
 public:
  static constexpr uint64_t kHostFrom = 8;
  static constexpr uint64_t kHostUntil = 15;
  static constexpr uint64_t kTurns = 20;
  static constexpr uint64_t kLongestPause = 2048;

  // Turns since the last trial began.
  [[nodiscard]] uint64_t turn() const { return turn_; }
  [[nodiscard]] bool is_running() const { return turn_ < kTurns; }
  // For this turn.
  [[nodiscard]] bool takes_dpu() const;
  [[nodiscard]] bool prefers_dpu() const { return prefers_dpu_; }

  // Before each call, with its size as a multiple of its class's smallest.
  void begin_turn(const Reading& now, double weight);
  // For a further call that shares the turn.
  void join_turn(double weight);
  // Whether the program has waited for anything since the last call.
  [[nodiscard]] bool has_waited(const Reading& now) const { return now.waits != waits_; }
  // After begin_turn(), for a rank that decides alone. Spares the program the host's other turns.
  void leave_host_if_it_loses();
  // For a call that some ranks turn out not to have counted.
  void take_back_turn();

  // From turn kTurns on.
  [[nodiscard]] Finding finding() const;
  // Once for each trial, within `pause` turns of its end.
  void conclude(const Finding& finding, uint64_t pause);

 private:
  struct Sample {
    uint64_t first_turn;
    uint64_t lost_before_ns;
    double weight = 0;
  };

  enum Part : size_t { kDpuBefore, kHost, kDpuAfter };

  [[nodiscard]] Part part_of(uint64_t turn) const;
  void close_sample(const Reading& now);

  uint64_t turn_ = UINT64_MAX;  // the first begin_turn() makes it 0
  uint64_t period_ = UINT64_MAX;
  uint64_t host_until_ = kHostUntil;
  uint64_t waits_ = UINT64_MAX;
  bool prefers_dpu_ = true;
  std::optional<Sample> open_;
  std::array<std::vector<double>, 3> samples_;  // by part of the trial
};

}  // namespace dpuo::mpi
