// Broadcast: pipelined down a chain or a binary tree of nodes, and into each node once. A node
// takes part as soon as any one of its ranks has posted.
#include "daemon/algorithms/algorithms.hpp"
#include "daemon/algorithms/steps.hpp"

namespace dpuo::daemon::algorithms {

void bcast(Schedule& schedule, uint32_t rank, const Operation& call) {
  if (call.block_bytes() == 0) return;
  const Layout& layout = schedule.layout();
  const Tree tree(shape_for(layout.nodes(), call.block_bytes(), UINT32_MAX), layout.nodes(),
                  layout.node_of[call.root], layout.self);
  const Extent whole{0, call.block_bytes()};

  if (rank == call.root) {
    send_to_nodes(schedule, {rank, Side::send, 0}, call.block_bytes(), tree.children, 0);
    for (const uint32_t local : layout.locals) {
      if (local != rank) send_block(schedule, rank, local, whole);
    }
    return;
  }
  if (!tree.parent) return receive_block(schedule, call.root, rank, whole);

  const Place kept{schedule.posted().front(), Side::recv, 0};
  if (rank == kept.rank) {
    const Stream stream{*tree.parent, 0};
    schedule.arrivals[0] = schedule.add(
        {.bytes = call.block_bytes(), .receives = {stream}, .puts = {kept}, .level = 1});
    send_to_nodes(schedule, kept, call.block_bytes(), tree.children, 0, schedule.arrivals[0]);
  } else {
    share_block(schedule, schedule.arrivals.at(0), kept, {rank, Side::recv, 0});
  }
  hold_keeper(schedule);
}

}  // namespace dpuo::daemon::algorithms
