// Allreduce: the vector is cut into segments. Each is reduced up a binary tree to a node of its own
// and broadcast down the same tree. A link carries as little as in a ring, 2 (n - 1) / n vectors,
// in O(log n) hops. Every element is computed in one place, so all ranks get the same bits.
#include <algorithm>

#include "daemon/algorithms/algorithms.hpp"
#include "daemon/algorithms/steps.hpp"

namespace dpuo::daemon::algorithms {
namespace {

constexpr uint64_t kMinSegmentBytes = 16 << 10;
constexpr uint64_t kMaxSegments = 256;

void add_segment(Schedule& schedule, uint32_t owner, Extent segment) {
  const Layout& layout = schedule.layout();
  const Tree tree(Tree::Shape::binary, layout.nodes(), owner, layout.self);
  const uint64_t up = pair_tag(owner, 0);
  const uint64_t down = pair_tag(owner, 1);

  Flow result = reduce_step(layout, tree, segment, up);
  if (tree.parent) {
    schedule.add(std::move(result));
    result = {.bytes = segment.bytes, .receives = {{*tree.parent, down}}, .level = 1};
  }
  for (const uint32_t rank : layout.locals) {
    result.puts.push_back({rank, Side::recv, segment.offset});
  }
  const Place kept = result.puts.front();
  send_to_nodes(schedule, kept, segment.bytes, tree.children, down,
                schedule.add(std::move(result)));
}

void build_allreduce(Schedule& schedule, const Operation& call) {
  const uint64_t nodes = schedule.layout().nodes();
  const uint64_t count =
      std::clamp<uint64_t>(call.block_bytes() / kMinSegmentBytes, 1, std::min(nodes, kMaxSegments));
  const uint64_t element = size_of(call.type);
  const auto start = [&](uint64_t index) {
    return call.block_bytes() / element * index / count * element;
  };
  for (uint64_t i = 0; i < count; ++i) {
    add_segment(schedule, static_cast<uint32_t>(i * nodes / count),
                {start(i), start(i + 1) - start(i)});
  }
}

}  // namespace

void allreduce(Schedule& schedule, uint32_t rank, const Operation& /*call*/) {
  when_all_posted(schedule, rank, build_allreduce);
}

}  // namespace dpuo::daemon::algorithms
