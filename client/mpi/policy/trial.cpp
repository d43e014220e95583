#include "client/mpi/policy/trial.hpp"

#include <algorithm>
#include <bit>

namespace dpuo::mpi {
namespace {

// A route's first turns pay for connections, registrations and cold caches.
constexpr uint64_t kWarmUpTurns = 2;
constexpr size_t kLossesToGiveUp = 2;

constexpr double kClearLead = 0.97;
constexpr double kShareOfWins = 0.7;
constexpr double kCostOfTrials = 0.015;
constexpr uint64_t kShortestPause = 64;

uint64_t median(std::vector<double> samples) {
  std::sort(samples.begin(), samples.end());
  return static_cast<uint64_t>((samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) /
                               2);
}

}  // namespace

// The DPU wins a tie, since it will gain if the program begins to compute meanwhile.
bool Finding::favours_dpu(bool on_dpu_now) const {
  if (!is_valid()) return on_dpu_now;
  if (!on_dpu_now) return dpu() <= host;
  return static_cast<double>(host) >=
             kClearLead * static_cast<double>(std::min(dpu_before, dpu_after)) ||
         static_cast<double>(host_wins) < kShareOfWins * static_cast<double>(pairs);
}

uint64_t Finding::affordable_pause() const {
  if (!is_valid()) return Trial::kLongestPause;
  constexpr uint64_t kHostTurns = Trial::kHostUntil - Trial::kHostFrom;
  const auto slow_turns =
      static_cast<double>(host > dpu() ? kHostTurns : Trial::kTurns - kHostTurns);
  const double ratio = static_cast<double>(std::max(host, dpu())) /
                       static_cast<double>(std::max<uint64_t>(std::min(host, dpu()), 1));
  return static_cast<uint64_t>(std::clamp(slow_turns * (ratio - 1) / kCostOfTrials,
                                          double{kShortestPause}, double{Trial::kLongestPause}));
}

// Senders that keep one rhythm must try the same route at the same time, as an exchange needs. So
// trials begin at multiples of a power of two. One that is on the host looks again as soon as it
// can afford, since there it would not notice that the program has begun to compute.
uint64_t next_trial_of_messages(uint64_t last, const Finding& finding, bool on_dpu) {
  constexpr uint64_t kShortestPeriodOnDpu = 512;
  const uint64_t wanted =
      on_dpu ? std::max(last, kShortestPeriodOnDpu) : Trial::kTurns + finding.affordable_pause();
  const uint64_t period = std::bit_ceil(std::min(wanted, Trial::kLongestPause));
  return (last / period + 1) * period;
}

Trial::Part Trial::part_of(uint64_t turn) const {
  if (turn < kHostFrom) return kDpuBefore;
  return turn < host_until_ ? kHost : kDpuAfter;
}

bool Trial::takes_dpu() const {
  return is_running() ? part_of(turn_) != kHost : prefers_dpu_;
}

void Trial::begin_turn(const Reading& now, double weight) {
  if (++turn_ == period_) {
    turn_ = 0;
    period_ = UINT64_MAX;
    host_until_ = kHostUntil;
    samples_ = {};
  }
  // A sample runs from a post to the first post after a wait. One that spans two routes is dropped.
  if (open_ && has_waited(now)) close_sample(now);
  if (open_ && (!is_running() || part_of(open_->first_turn) != part_of(turn_))) open_.reset();
  if (!open_ && is_running()) open_ = Sample{turn_, now.lost_ns};
  waits_ = now.waits;
  join_turn(weight);
}

void Trial::join_turn(double weight) {
  if (open_) open_->weight += weight;
}

void Trial::leave_host_if_it_loses() {
  const auto& [before, host, after] = samples_;
  if (part_of(turn_) != kHost || host.size() < kLossesToGiveUp || before.empty()) return;
  if (std::ranges::min(host) <= static_cast<double>(median(before))) return;
  host_until_ = turn_;
  open_.reset();
}

void Trial::take_back_turn() {
  --turn_;
  open_.reset();
}

void Trial::close_sample(const Reading& now) {
  const Part part = part_of(open_->first_turn);
  const std::array<uint64_t, 3> part_from{0, kHostFrom, host_until_};
  if (open_->first_turn >= part_from[part] + kWarmUpTurns) {
    samples_[part].push_back(static_cast<double>(now.lost_ns - open_->lost_before_ns) /
                             open_->weight);
  }
  open_.reset();
}

Finding Trial::finding() const {
  const auto& [before, host, after] = samples_;
  if (host.empty() || (before.empty() && after.empty())) return {};
  Finding found{median(before.empty() ? after : before), median(host),
                median(after.empty() ? before : after)};
  found.ranks = 1;
  for (const std::vector<double>* part : {&before, &after}) {
    for (const double on_dpu : *part) {
      found.pairs += host.size();
      found.host_wins +=
          std::count_if(host.begin(), host.end(), [&](double t) { return t < on_dpu; });
    }
  }
  return found;
}

void Trial::conclude(const Finding& finding, uint64_t pause) {
  prefers_dpu_ = finding.favours_dpu(prefers_dpu_);
  period_ = kTurns + pause;
}

}  // namespace dpuo::mpi
