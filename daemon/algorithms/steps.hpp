#pragma once

#include "daemon/algorithms/tree.hpp"
#include "daemon/engine/schedule.hpp"

// What several algorithms are made of. Empty blocks are skipped.
namespace dpuo::daemon::algorithms {

inline uint64_t pair_tag(uint32_t from, uint32_t to) {
  return uint64_t{from} << 32 | to;
}

// Gives the other half of a local transfer if it is there. If not, keeps this one and holds its
// rank. The caller releases the other half's rank.
std::optional<Place> match_half(Schedule& schedule, uint64_t tag, Place place, uint64_t bytes);

// The two halves of a transfer from one rank's send buffer to another's receive buffer. Each is
// called when its own rank posts; the other rank may be anywhere.
void send_block(Schedule& schedule, uint32_t from, uint32_t to, Extent block);
void receive_block(Schedule& schedule, uint32_t from, uint32_t to, Extent block);

// Sends from a local buffer to each of `nodes`.
void send_to_nodes(Schedule& schedule, Place from, uint64_t bytes,
                   const std::vector<uint32_t>& nodes, uint64_t tag,
                   std::optional<FlowId> after = std::nullopt);

// Where data that all ranks want comes from, and where it goes on to.
struct Hops {
  std::optional<uint32_t> from;
  std::vector<uint32_t> to;
};

// This node's hops for data from the node `origin`, given those of its DPU among the DPUs. One node
// takes the data in for its whole DPU, and different origins use different ones.
Hops hops_of_node(const Layout& layout, uint32_t origin, const Hops& of_dpu);

// Data that several local ranks want is read or received once, by the flow Schedule::arrivals[tag].
// A rank that posts later joins that flow, and copies what it has missed from `kept`. Without such
// a flow it copies all.
void share_block(Schedule& schedule, uint64_t tag, uint64_t bytes, Place kept, Place wanted);

// Holds each rank until the last has posted, then calls `build`.
void when_all_posted(Schedule& schedule, uint32_t rank, void (*build)(Schedule&, const Operation&));

// This node's step in reducing a block of the send buffers up a tree: its own ranks in rank order,
// then its children. At the root, the caller adds the puts.
Flow reduce_step(const Layout& layout, const Tree& tree, Extent block, uint64_t tag);

}  // namespace dpuo::daemon::algorithms
