#include "client/mpi/report/prediction.hpp"

#include <algorithm>

namespace dpuo::mpi {

void TransferTimes::add(const TransferTimes& other) {
  host_alone += other.host_alone;
  dpu_alone += other.dpu_alone;
  host_beside += other.host_beside;
  dpu_beside += other.dpu_beside;
}

// The profile has the loss at two windows, none and `host_alone`. A longer one hides no more, since
// what is left needs the rank to be inside the MPI.
double TransferTimes::host_loss(double window) const {
  if (host_alone <= 0) return 0;
  const double at_full_window = std::clamp(host_beside - host_alone, 0.0, host_alone);
  return host_alone - (host_alone - at_full_window) * std::min(window / host_alone, 1.0);
}

// The DPU works all through the window, but the rank's own part cannot be hidden.
double TransferTimes::dpu_loss(double window) const {
  const double own_part = std::max(dpu_beside - std::max(dpu_alone, host_alone), 0.0);
  const double hideable = std::max(dpu_alone - own_part, 0.0);
  if (dpu_alone <= 0) return 0;
  return dpu_alone - hideable * std::min(window / dpu_alone, 1.0);
}

double TransferTimes::share_saved(double window) const {
  const double on_host = host_loss(window);
  return on_host > 0 ? std::max(1 - dpu_loss(window) / on_host, 0.0) : 0;
}

TransferTimes Predictor::times_of(Kind kind, uint64_t bytes) {
  if (profile_.rows.empty() || bytes == 0) return {};
  const policy::SeriesKey key(kind == Kind::recv ? Kind::send : kind, policy::Form::non_blocking,
                              bytes);
  const auto [entry, is_new] = known_.try_emplace(key);
  if (is_new) entry->second = forecast_for(profile_, key).value_or(policy::Forecast{});
  const auto scaled = [&](uint64_t time) {
    return static_cast<double>(time) * static_cast<double>(bytes) /
           static_cast<double>(key.least_bytes);
  };
  const policy::Forecast& row = entry->second;
  return {scaled(row.host_alone), scaled(row.dpu_alone), scaled(row.host_beside),
          scaled(row.dpu_beside)};
}

}  // namespace dpuo::mpi
