// Broadcast: pipelined down a chain or a binary tree of DPUs, and into each DPU once. A node
// takes part as soon as any one of its ranks has posted. Its later ranks get the data from the
// daemon's own memory or, if that has no room, from the first rank, which then waits for them.
#include "daemon/algorithms/algorithms.hpp"
#include "daemon/algorithms/steps.hpp"

namespace dpuo::daemon::algorithms {
namespace {

// Adds the flow that brings the data to the node, and to all ranks that have posted so far.
void bring_in(Schedule& schedule, Flow flow, uint32_t root, Place with_first_rank) {
  for (const uint32_t rank : schedule.posted()) {
    if (rank != root) flow.puts.push_back({rank, Side::recv, 0});
  }
  const auto spare = schedule.all_posted() ? std::nullopt : schedule.open_spare(flow.bytes);
  if (spare) flow.puts.push_back(*spare);
  schedule.kept = spare.value_or(with_first_rank);
  if (!schedule.all_posted()) schedule.hold(schedule.kept->rank);
  if (!flow.puts.empty()) schedule.arrivals[0] = schedule.add(std::move(flow));
}

}  // namespace

void bcast(Schedule& schedule, uint32_t rank, const Operation& call) {
  const uint64_t bytes = call.block_bytes();
  if (bytes == 0) return;
  const Place own{rank, rank == call.root ? Side::send : Side::recv, 0};
  if (schedule.kept) {
    share_block(schedule, 0, bytes, *schedule.kept, own);
    if (schedule.all_posted()) schedule.release(schedule.kept->rank);
    return;
  }
  const Layout& layout = schedule.layout();
  const uint32_t origin = layout.node_of[call.root];
  const auto dpus = static_cast<uint32_t>(layout.nodes_on.size());
  const Tree tree(shape_for(dpus, bytes, UINT32_MAX), dpus, layout.dpu_of[origin],
                  layout.dpu_of[layout.self]);
  const Hops hops = hops_of_node(layout, origin, {tree.parent, tree.children});
  if (hops.from) {
    bring_in(schedule, {.bytes = bytes, .receives = {{*hops.from, 0}}, .level = 1}, call.root, own);
    send_to_nodes(schedule, own, bytes, hops.to, 0, schedule.arrivals[0]);
  } else if (rank == call.root) {
    send_to_nodes(schedule, own, bytes, hops.to, 0);
    bring_in(schedule, {.bytes = bytes, .gets = {own}}, call.root, own);
    for (const uint32_t earlier : schedule.posted()) {
      if (earlier != rank) schedule.release(earlier);
    }
  } else {
    schedule.hold(rank);  // until the root posts
  }
}

}  // namespace dpuo::daemon::algorithms
