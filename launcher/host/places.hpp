#pragma once

#include <cstdint>
#include <vector>

// A DPU has a fixed number of places, each for one set of daemons. Every set takes a place on all
// of its host's DPUs, so the launcher can share them out.
namespace dpuo::launcher {

struct Claim {
  uint32_t uid = 0;
  bool asked = false;  // false: offload is on only by the site's default
};

// Throws Errc::busy unless `wanted` may have a place beside those that are `held`. `user_share` is
// the percentage that one user may take of the places that the others leave.
void check_place(const std::vector<Claim>& held, Claim wanted, uint32_t user_share);

}  // namespace dpuo::launcher
