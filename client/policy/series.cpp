#include "client/policy/series.hpp"

#include <algorithm>
#include <utility>

namespace dpuo::policy {
namespace {

using Estimate = Series::Estimate;
using Reason = Series::Reason;

constexpr bool kDpu = true;
constexpr bool kHost = false;

// A route's first calls pay for connections and cold caches, so a verdict needs one of these.
constexpr uint64_t kLooksToWarmUp = 2;
constexpr uint64_t kCallsToWarmUp = 32;
// A look at the other route may cost 2% of the time since the last.
constexpr uint64_t kTimeForEachLoss = 50;

bool is_hidden(const Estimate& call) {
  return 8 * call.lost <= call.window;
}

}  // namespace

Series::Series(std::optional<Forecast> forecast, bool may_win_alone)
    : forecast_(forecast),
      may_win_alone_(may_win_alone),
      on_dpu_(!forecast || forecast->favours_dpu),
      reason_(forecast ? Reason::profile : Reason::first_calls) {}

void Series::add(bool on_dpu, uint64_t lost, uint64_t window) {
  if (on_dpu == on_dpu_) own_ = {own_.calls + 1, own_.lost + lost, own_.window + window};
}

Timing Series::take_timing() {
  return std::exchange(own_, {});
}

bool Series::review(const Timing& all, uint64_t ranks) {
  if (all.calls == 0) return false;
  learn(all, ranks);
  const auto [takes_dpu, reason] = on_dpu_ ? choose_on_dpu() : choose_on_host();
  reason_ = reason;
  if (std::exchange(on_dpu_, takes_dpu) != takes_dpu) looks_ = calls_ = elapsed_ = 0;
  return !is_warm();
}

void Series::learn(const Timing& all, uint64_t ranks) {
  Estimate now{all.lost / all.calls, all.window / all.calls};
  std::optional<Estimate>& known = estimates_[on_dpu_ ? 1 : 0];
  if (looks_ == 1) {
    now.lost = std::min(now.lost, known->lost);
  } else if (looks_ > 1) {
    // One call that the system has held up must not change the route.
    now.lost = (3 * known->lost + std::min(now.lost, 2 * known->lost + 1)) / 4;
    now.window = (known->window + now.window) / 2;
  }
  known = now;
  ++looks_;
  calls_ += all.calls / ranks;
  elapsed_ += (all.lost + all.window) / ranks;
}

// Only computation can hide the DPU's time, unless the user has let blocking calls try it.
bool Series::may_gain(const Estimate& call) const {
  return may_win_alone_ || call.has_window();
}

// Where the two are close, or nothing can hide the DPU's time, the host MPI is the safer choice.
bool Series::dpu_is_better(const Estimate& dpu, const Estimate& host) const {
  return 100 * dpu.lost < (may_gain(host) ? 95 : 60) * host.lost;
}

bool Series::is_warm() const {
  return looks_ >= kLooksToWarmUp || calls_ >= kCallsToWarmUp;
}

// Whether the program computed much more or less when the other route was last seen.
bool Series::is_outdated(const Estimate& other) const {
  const Estimate& now = *estimate(on_dpu_);
  const auto [shorter, longer] = std::minmax(now.window, other.window);
  return longer > 3 * shorter && 4 * longer >= now.lost;
}

bool Series::can_afford(uint64_t loss_of_one_call) const {
  const uint64_t calls_of_a_look = std::max<uint64_t>(calls_ / looks_, 1);
  return elapsed_ / kTimeForEachLoss / kLooksToWarmUp / calls_of_a_look >= loss_of_one_call;
}

std::pair<bool, Reason> Series::choose_on_dpu() const {
  const Estimate& dpu = *estimate(kDpu);
  const std::optional<Estimate>& host = estimate(kHost);
  if (is_hidden(dpu)) return {kDpu, Reason::hidden};
  if (!may_gain(dpu) && (!host || is_outdated(*host))) return {kHost, Reason::no_window};
  if (!is_warm()) return {kDpu, reason_};
  if (host && !is_outdated(*host)) {
    if (!dpu_is_better(dpu, *host)) return {kHost, Reason::loses_less};
    const bool looks_again = can_afford(std::max(host->lost - dpu.lost, dpu.lost));
    return looks_again ? std::pair(kHost, Reason::looking) : std::pair(kDpu, Reason::loses_less);
  }
  // The host MPI may lose the whole window, and gain at most what the DPU loses.
  const bool host_may_win = !forecast_ || forecast_->host_alone < dpu.lost;
  if ((host_may_win && 2 * dpu.lost >= dpu.window) || can_afford(dpu.window)) {
    return {kHost, Reason::looking};
  }
  return {kDpu, host_may_win ? Reason::hidden : Reason::profile};
}

std::pair<bool, Reason> Series::choose_on_host() const {
  const Estimate& host = *estimate(kHost);
  const std::optional<Estimate>& dpu = estimate(kDpu);
  if (is_hidden(host)) return {kHost, Reason::hidden};
  if (!is_warm()) return {kHost, reason_};
  const bool knows_dpu = dpu && !is_outdated(*dpu);
  if (knows_dpu && dpu_is_better(*dpu, host)) return {kDpu, Reason::loses_less};
  if (!may_gain(host)) return {kHost, Reason::no_window};
  if (knows_dpu) {
    const bool looks_again = can_afford(std::max(dpu->lost, host.lost));
    return looks_again ? std::pair(kDpu, Reason::looking) : std::pair(kHost, Reason::loses_less);
  }
  const bool dpu_may_win = !forecast_ || forecast_->dpu_alone < host.window + host.lost;
  return dpu_may_win ? std::pair(kDpu, Reason::looking) : std::pair(kHost, Reason::profile);
}

}  // namespace dpuo::policy
