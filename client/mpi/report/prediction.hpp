#pragma once

#include <map>

#include "client/policy/route_table.hpp"

// What a transfer loses on each route, by the site's profile. Times are in nanoseconds.
namespace dpuo::mpi {

// The four times of a profile's row, for one transfer or for several that share the link.
struct TransferTimes {
  double host_alone = 0;
  double dpu_alone = 0;
  double host_beside = 0;
  double dpu_beside = 0;

  void add(const TransferTimes& other);

  // The time in its post and its waits, if the program computes for `window` between them and no
  // rank is late.
  [[nodiscard]] double host_loss(double window) const;
  [[nodiscard]] double dpu_loss(double window) const;
  // The part of the host's loss that the DPU saves. Never below 0, since when=faster would then
  // keep the host.
  [[nodiscard]] double share_saved(double window) const;
};

class Predictor {
 public:
  explicit Predictor(const Profile& profile) : profile_(profile) {}

  // All 0 if the profile has no row for it.
  TransferTimes times_of(Kind kind, uint64_t bytes);

 private:
  const Profile& profile_;
  std::map<policy::SeriesKey, policy::Forecast> known_;
};

}  // namespace dpuo::mpi
