#include "client/policy/route.hpp"

#include <algorithm>

namespace dpuo::policy {

Placement::Placement(const std::vector<uint32_t>& host_by_rank)
    : host_by_rank_(host_by_rank),
      ranks_on_host_(*std::max_element(host_by_rank.begin(), host_by_rank.end()) + 1) {
  for (const uint32_t host : host_by_rank) ++ranks_on_host_[host];
  std::vector<uint32_t> fullest = ranks_on_host_;
  std::sort(fullest.begin(), fullest.end(), std::greater());
  most_blocks_ = fullest.size() < 2 ? 1 : std::max<uint64_t>(1, uint64_t{fullest[0]} * fullest[1]);
}

uint64_t Placement::blocks_between(int rank, int other) const {
  const uint32_t here = host_by_rank_[rank];
  const uint32_t there = host_by_rank_[other];
  return here == there ? 1 : uint64_t{ranks_on_host_[here]} * ranks_on_host_[there];
}

const char* reason_for(Route route) {
  switch (route) {
    case Route::dpu:
      break;
    case Route::small:
      return "smaller than min-size";
    case Route::blocking:
      return "blocking, and blocking=off";
    case Route::single_rank:
      return "communicator of one rank";
    case Route::inter_communicator:
      return "inter-communicator";
    case Route::unknown_communicator:
      return "communicator of unknown origin";
    case Route::operation:
      return "user-defined or unsupported operation";
    case Route::datatype:
      return "unsupported datatype for this operation";
    case Route::invalid:
      return "invalid argument";
    case Route::same_node:
      return "to a rank of the same node";
    case Route::send_mode:
      return "synchronous, buffered or ready mode";
    case Route::no_room:
      return "too much is pending, or too large to copy";
    case Route::slower:
      return "the DPU would not save time";
    case Route::p2p_off:
      return "p2p=off";
    case Route::one_node:
      return "communicator within one node";
    case Route::floats:
      return "floating-point reduction, which keeps the host's bits";
    case Route::in_place:
      return "in place, which would need a copy";
    case Route::hints:
      return "the communicator's hints forbid it";
    case Route::advising:
      return "could be offloaded";
    case Route::never:
      return "a kind of call that is never offloaded";
    case Route::dpu_lost:
      return "after a failure of the DPUs";
  }
  return "";
}

// Each reason is given only where lifting it would be enough, or a step that is needed.
Route route_collective(const Rules& rules, const CollectiveFacts& facts) {
  if (facts.size == 1) return Route::single_rank;
  if (!facts.has_large_block) return Route::small;
  if (!facts.knows_operation) return Route::operation;
  if (!facts.knows_datatype) return Route::datatype;
  if (facts.form == Form::blocking && !rules.blocking) return Route::blocking;
  if (facts.is_one_host && rules.adapts) return Route::one_node;
  // The routes round differently, so such a call never changes its own during a run.
  const bool may_round_anew = rules.asked && (!rules.adapts || facts.profile_favours_dpu);
  if (facts.reduces_floats && !may_round_anew) return Route::floats;
  return rules.advises ? Route::advising : Route::dpu;
}

Route route_send(const Rules& rules, SendMode mode, uint64_t bytes, bool to_other_host) {
  if (!to_other_host) return Route::same_node;
  if (!is_large_message(rules, bytes)) return Route::small;
  if (mode != SendMode::standard) return Route::send_mode;
  if (!rules.p2p) return Route::p2p_off;
  return rules.advises ? Route::advising : Route::dpu;
}

}  // namespace dpuo::policy
