// Allgather and allgatherv: each block enters a DPU once, however many ranks want it there. Among
// few DPUs it comes straight from its owner, so a late rank delays only its own block. Among many
// it goes round a ring, which needs few connections.
//
// The node's first rank to post is its keeper, from which later ones copy what they have missed.
// No rank can end before the others have posted anyway, since it needs their blocks.
#include "daemon/algorithms/algorithms.hpp"
#include "daemon/algorithms/steps.hpp"

namespace dpuo::daemon::algorithms {
namespace {

constexpr uint32_t kMaxDirectDpus = 16;

Hops hops_of_block(const Layout& layout, uint32_t owner) {
  const auto dpus = static_cast<uint32_t>(layout.nodes_on.size());
  const uint32_t origin = layout.dpu_of[layout.node_of[owner]];
  const uint32_t own = layout.dpu_of[layout.self];
  Hops hops;
  if (dpus > kMaxDirectDpus) {
    if (own != origin) hops.from = (own + dpus - 1) % dpus;
    if ((own + 1) % dpus != origin) hops.to.push_back((own + 1) % dpus);
  } else if (own != origin) {
    hops.from = origin;
  } else {
    for (uint32_t step = 1; step < dpus; ++step) hops.to.push_back((own + step) % dpus);
  }
  return hops_of_node(layout, layout.node_of[owner], hops);
}

void fetch_block(Schedule& schedule, uint32_t rank, uint32_t owner, Extent block) {
  if (block.bytes == 0) return;
  const Place target{rank, Side::recv, block.offset};
  const uint32_t keeper = schedule.posted().front();
  if (rank != keeper) {
    const Place kept{keeper, Side::recv, schedule.call_of(keeper).recv.of(owner).offset};
    share_block(schedule, owner, block.bytes, kept, target);
    return;
  }
  const Hops hops = hops_of_block(schedule.layout(), owner);
  const Stream stream{hops.from.value(), owner};
  const FlowId flow =
      schedule.add({.bytes = block.bytes, .receives = {stream}, .puts = {target}, .level = 1});
  schedule.arrivals[owner] = flow;
  send_to_nodes(schedule, target, block.bytes, hops.to, owner, flow);
}

// Reads the rank's own block once for all local ranks that have posted.
void hand_out_block(Schedule& schedule, uint32_t owner, uint64_t bytes) {
  Flow flow{.bytes = bytes, .gets = {{owner, Side::send, 0}}};
  for (const uint32_t rank : schedule.posted()) {
    const Operation& call = schedule.call_of(rank);
    if (rank == owner && !call.moves_own_block) continue;
    flow.puts.push_back({rank, Side::recv, call.recv.of(owner).offset});
  }
  if (bytes != 0 && !flow.puts.empty()) schedule.arrivals[owner] = schedule.add(std::move(flow));
}

}  // namespace

void allgather(Schedule& schedule, uint32_t rank, const Operation& call) {
  const Layout& layout = schedule.layout();
  const uint64_t own_bytes = call.recv.of(rank).bytes;
  send_to_nodes(schedule, {rank, Side::send, 0}, own_bytes, hops_of_block(layout, rank).to, rank);
  hand_out_block(schedule, rank, own_bytes);
  for (uint32_t owner = 0; owner < layout.size(); ++owner) {
    if (!layout.is_local(owner)) fetch_block(schedule, rank, owner, call.recv.of(owner));
  }
  for (const uint32_t owner : schedule.posted()) {
    const Extent block = call.recv.of(owner);
    if (owner == rank) continue;
    share_block(schedule, owner, block.bytes, {owner, Side::send, 0},
                {rank, Side::recv, block.offset});
  }
  schedule.hold(rank);
  if (!schedule.all_posted()) return;
  for (const uint32_t local : layout.locals) schedule.release(local);
}

}  // namespace dpuo::daemon::algorithms
