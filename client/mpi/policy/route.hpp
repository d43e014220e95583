#pragma once

#include <cstdint>
#include <vector>

#include "common/operation/traits.hpp"

// Which calls go to the DPU. This file knows nothing of MPI.
namespace dpuo::mpi {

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
};

Route route_collective(const Rules& rules, const CollectiveFacts& facts);

// Whether a message, or a buffer for one, is large enough for the DPU.
bool is_large_message(const Rules& rules, uint64_t bytes);

// A sender decides alone.
Route route_send(const Rules& rules, SendMode mode, uint64_t bytes, bool to_other_host);

}  // namespace dpuo::mpi
