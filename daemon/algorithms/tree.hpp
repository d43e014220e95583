#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace dpuo::daemon::algorithms {

// One node's place in a tree over all nodes. Trees with different roots are rotations of each
// other, so using every root loads all links evenly, and a node meets only O(log n) others.
struct Tree {
  enum class Shape { chain, binary };

  Tree(Shape shape, uint32_t nodes, uint32_t root, uint32_t self);

  std::optional<uint32_t> parent;
  std::vector<uint32_t> children;
  uint32_t height = 0;  // hops to its farthest descendant
};

// The faster shape for one pipelined vector, among those no higher than `max_height`.
Tree::Shape shape_for(uint32_t nodes, uint64_t bytes, uint32_t max_height);

}  // namespace dpuo::daemon::algorithms
