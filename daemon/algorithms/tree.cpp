#include "daemon/algorithms/tree.hpp"

#include <bit>

#include "daemon/memory/pool.hpp"

namespace dpuo::daemon::algorithms {
namespace {

uint32_t binary_height(uint32_t nodes) {
  return static_cast<uint32_t>(std::bit_width(nodes)) - 1;
}

}  // namespace

Tree::Tree(Shape shape, uint32_t nodes, uint32_t root, uint32_t self) {
  const uint32_t position = (self + nodes - root) % nodes;
  const auto node_at = [&](uint32_t at) { return (root + at) % nodes; };
  if (shape == Shape::chain) {
    if (position > 0) parent = node_at(position - 1);
    if (position + 1 < nodes) children.push_back(node_at(position + 1));
    height = nodes - 1 - position;
    return;
  }
  // A subtree is a run of positions: its top, then its left half, then its right half.
  uint32_t top = 0;
  uint32_t size = nodes;
  while (top != position) {
    parent = node_at(top);
    const uint32_t left = size / 2;
    const bool in_left = position <= top + left;
    top += in_left ? 1 : 1 + left;
    size = in_left ? left : size - 1 - left;
  }
  if (size > 1) children.push_back(node_at(top + 1));
  if (size > 2) children.push_back(node_at(top + 1 + size / 2));
  height = binary_height(size);
}

Tree::Shape shape_for(uint32_t nodes, uint64_t bytes, uint32_t max_height) {
  // In chunk times: a chain uses each link once but is long; a binary tree uses links twice.
  const uint64_t chunks = (bytes + kBufferBytes - 1) / kBufferBytes;
  const bool chain_wins = chunks + nodes <= 2 * (chunks + binary_height(nodes));
  return chain_wins && nodes - 1 <= max_height ? Tree::Shape::chain : Tree::Shape::binary;
}

}  // namespace dpuo::daemon::algorithms
