// Reduce: each node combines its own ranks with its children's results, pipelined up a chain or a
// binary tree. One vector leaves each node.
#include "daemon/algorithms/algorithms.hpp"
#include "daemon/algorithms/steps.hpp"

namespace dpuo::daemon::algorithms {
namespace {

void build_reduce(Schedule& schedule, const Operation& call) {
  const Layout& layout = schedule.layout();
  const Tree tree(shape_for(layout.nodes(), call.block_bytes(), kMaxLevel), layout.nodes(),
                  layout.node_of[call.root], layout.self);
  Flow flow = reduce_step(layout, tree, {0, call.block_bytes()}, 0);
  if (!tree.parent) flow.puts = {{call.root, Side::recv, 0}};
  schedule.add(std::move(flow));
}

}  // namespace

void reduce(Schedule& schedule, uint32_t rank, const Operation& /*call*/) {
  when_all_posted(schedule, rank, build_reduce);
}

}  // namespace dpuo::daemon::algorithms
