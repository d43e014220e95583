#include "launcher/host/places.hpp"

#include <algorithm>

#include "launcher/protocol/agent_messages.hpp"

namespace dpuo::launcher {

void check_place(const std::vector<Claim>& held, Claim wanted, uint32_t user_share) {
  const size_t places = wanted.asked ? kPlacesOnDpu : kPlacesOnDpu / 2;
  if (held.size() >= places && wanted.asked) {
    fail(Errc::busy, "all {} places for daemons on this node's DPU are taken. Try again later",
         places);
  }
  if (held.size() >= places) {
    fail(Errc::busy, "the DPU's last {} places are kept for jobs that ask with --dpu-offload",
         kPlacesOnDpu - places);
  }
  // What a user got without asking does not count against a job of theirs that asks.
  const auto own = static_cast<size_t>(std::count_if(held.begin(), held.end(), [&](Claim one) {
    return one.uid == wanted.uid && (one.asked || !wanted.asked);
  }));
  const size_t left_by_others = places - (held.size() - own);
  if (own * 100 >= left_by_others * user_share) {
    fail(Errc::busy,
         "your jobs already have {} sets of daemons on this node's DPU, which is your share{}", own,
         wanted.asked ? ". Wait for one to end, or use --dpu-offload=mode=prefer" : "");
  }
}

}  // namespace dpuo::launcher
