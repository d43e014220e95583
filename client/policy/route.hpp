#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "common/operation/traits.hpp"

// Which calls may go to the DPU, for MPI and UCC alike.
namespace dpuo::policy {

// Where a call runs: on the DPU, or on the host for one of these reasons.
enum class Route : uint8_t {
  dpu,
  small,
  blocking,
  single_rank,
  inter_communicator,
  unknown_communicator,
  operation,
  datatype,
  invalid,
  same_node,
  send_mode,
  no_room,
  dpu_lost,
  slower,
  p2p_off,
  one_node,
  floats,
  in_place,
  hints,
  advising,  // it would go to the DPU
  never,     // a kind of call that we only observe
};
inline constexpr size_t kRoutes = static_cast<size_t>(Route::never) + 1;

// For people; empty for the DPU.
const char* reason_for(Route route);

enum class Form : uint8_t { non_blocking, blocking, persistent };
inline constexpr size_t kForms = 3;

enum class SendMode : uint8_t { standard, synchronous, buffered, ready };

struct Rules {
  uint64_t min_size = 1;  // at least 1
  bool min_size_given = false;
  bool blocking = false;
  bool p2p = true;
  bool must_survive = false;  // mode=prefer
  bool adapts = false;        // when=faster
  bool advises = false;
  bool asked = true;  // the user, and not the site's default, has turned us on
};

// How a communicator's ranks lie on hosts.
class Placement {
 public:
  explicit Placement(const std::vector<uint32_t>& host_by_rank);

  // The blocks that an all-to-all moves from one rank's host to the other's; 1 within a host.
  [[nodiscard]] uint64_t blocks_between(int rank, int other) const;
  [[nodiscard]] bool share_a_host(int rank, int other) const {
    return host_by_rank_[rank] == host_by_rank_[other];
  }
  [[nodiscard]] bool is_one_host() const { return ranks_elsewhere(0) == 0; }
  [[nodiscard]] uint64_t ranks_elsewhere(int rank) const {
    return host_by_rank_.size() - ranks_on_host_[host_by_rank_[rank]];
  }
  // blocks_between() for the two hosts with the most ranks.
  [[nodiscard]] uint64_t most_blocks() const { return most_blocks_; }

 private:
  std::vector<uint32_t> host_by_rank_;
  std::vector<uint32_t> ranks_on_host_;
  uint64_t most_blocks_ = 1;
};

// Below this, a block costs the daemon more in book-keeping than in bytes.
inline constexpr uint64_t kSmallestSharedBlock = 512;

// Whether a block is worth the DPU. The blocks of an all-to-all between two hosts travel together,
// so they count together unless someone has set min-size. `blocks_together` returns their number.
bool is_large(const Rules& rules, const Traits& traits, uint64_t bytes,
              const auto& blocks_together) {
  if (bytes >= rules.min_size) return true;
  return !rules.min_size_given && traits.is_all_to_all() && bytes >= kSmallestSharedBlock &&
         bytes * blocks_together() >= rules.min_size;
}

// Only what all ranks share, so that all choose alike. In a pairwise kind only each pair shares a
// size, so there `has_large_block` speaks of this rank.
struct CollectiveFacts {
  Form form = Form::non_blocking;
  int size = 0;
  bool has_large_block = false;
  bool knows_operation = true;
  bool knows_datatype = true;
  bool is_one_host = false;
  bool reduces_floats = false;
  bool profile_favours_dpu = false;
};

Route route_collective(const Rules& rules, const CollectiveFacts& facts);

// A shorter message is less than what is said about it to the host MPI and the daemon.
inline constexpr uint64_t kSmallestMessage = 208;

// Whether a message, or a buffer for one, is large enough for the DPU.
inline bool is_large_message(const Rules& rules, uint64_t bytes) {
  return bytes >= std::max(rules.min_size, kSmallestMessage);
}

// A sender decides alone.
Route route_send(const Rules& rules, SendMode mode, uint64_t bytes, bool to_other_host);

}  // namespace dpuo::policy
