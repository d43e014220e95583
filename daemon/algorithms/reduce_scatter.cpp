// Reduce-scatter: each rank's block is reduced up a binary tree to that rank's node.
#include "daemon/algorithms/algorithms.hpp"
#include "daemon/algorithms/steps.hpp"

namespace dpuo::daemon::algorithms {
namespace {

void build_reduce_scatter(Schedule& schedule, const Operation& call) {
  const Layout& layout = schedule.layout();
  std::optional<FlowId> first;
  for (uint32_t owner = 0; owner < layout.size(); ++owner) {
    if (call.send.of(owner).bytes == 0) continue;
    const Tree tree(Tree::Shape::binary, layout.nodes(), layout.node_of[owner], layout.self);
    Flow flow = reduce_step(layout, tree, call.send.of(owner), owner);
    if (!tree.parent) {
      flow.puts = {{owner, Side::recv, 0}};
      // In place, the result overwrites this rank's share of block 0.
      if (schedule.call_of(owner).in_place) flow.after = first;
    }
    const FlowId id = schedule.add(std::move(flow));
    if (owner == 0) first = id;
  }
}

}  // namespace

void reduce_scatter(Schedule& schedule, uint32_t rank, const Operation& /*call*/) {
  when_all_posted(schedule, rank, build_reduce_scatter);
}

}  // namespace dpuo::daemon::algorithms
