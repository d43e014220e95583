// Allgather and allgatherv: each block enters a node once, however many ranks want it there. Among
// few nodes it comes straight from its owner, so a late rank delays only its own block. Among many
// it goes round a ring, which needs two connections per node.
#include "daemon/algorithms/algorithms.hpp"
#include "daemon/algorithms/steps.hpp"

namespace dpuo::daemon::algorithms {
namespace {

constexpr uint32_t kMaxDirectNodes = 16;

// Where this node passes on a block that started on `origin`.
std::vector<uint32_t> next_nodes(const Layout& layout, uint32_t origin) {
  const uint32_t nodes = layout.nodes();
  std::vector<uint32_t> next;
  if (nodes > kMaxDirectNodes) {
    if ((layout.self + 1) % nodes != origin) next.push_back((layout.self + 1) % nodes);
  } else if (origin == layout.self) {
    for (uint32_t step = 1; step < nodes; ++step) next.push_back((layout.self + step) % nodes);
  }
  return next;
}

void fetch_block(Schedule& schedule, uint32_t rank, uint32_t owner, Extent block) {
  if (block.bytes == 0) return;
  const Layout& layout = schedule.layout();
  const Place target{rank, Side::recv, block.offset};
  const uint32_t keeper = schedule.posted().front();
  if (rank != keeper) {
    const Place kept{keeper, Side::recv, schedule.call_of(keeper).recv.of(owner).offset};
    share_block(schedule, schedule.arrivals.at(owner), kept, target);
    return;
  }
  const uint32_t origin = layout.node_of[owner];
  const uint32_t previous = (layout.self + layout.nodes() - 1) % layout.nodes();
  const Stream stream{layout.nodes() > kMaxDirectNodes ? previous : origin, owner};
  const FlowId flow =
      schedule.add({.bytes = block.bytes, .receives = {stream}, .puts = {target}, .level = 1});
  schedule.arrivals[owner] = flow;
  send_to_nodes(schedule, target, block.bytes, next_nodes(layout, origin), owner, flow);
}

}  // namespace

void allgather(Schedule& schedule, uint32_t rank, const Operation& call) {
  const Layout& layout = schedule.layout();
  const Extent own{0, call.recv.of(rank).bytes};
  send_to_nodes(schedule, {rank, Side::send, 0}, own.bytes, next_nodes(layout, layout.self), rank);
  for (uint32_t owner = 0; owner < layout.size(); ++owner) {
    if (!layout.is_local(owner)) {
      fetch_block(schedule, rank, owner, call.recv.of(owner));
    } else if (owner != rank || call.moves_own_block) {
      send_block(schedule, rank, owner, own);
      receive_block(schedule, owner, rank, call.recv.of(owner));
    }
  }
  hold_keeper(schedule);
}

}  // namespace dpuo::daemon::algorithms
