#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "common/wire/wire.hpp"

namespace dpuo {

inline constexpr uint32_t kMaxRanks = 1U << 18;
inline constexpr uint64_t kMaxBufferBytes = uint64_t{1} << 44;

// Bytes for one peer, or from one: `count` runs of `length` bytes, which start `stride` apart.
struct Block {
  uint32_t peer = 0;
  int64_t offset = 0;  // from the buffer's base
  uint64_t length = 0;
  uint64_t stride = 0;
  uint64_t count = 1;
  void fields(auto& io) { io(peer, offset, length, stride, count); }

  [[nodiscard]] uint64_t bytes() const { return length * count; }
  // From its first byte to its last.
  [[nodiscard]] uint64_t span() const { return (count - 1) * stride + length; }
  bool operator==(const Block&) const = default;
};

// Part of a buffer as if it were packed: all blocks without gaps, in the order of their peers.
struct Extent {
  uint64_t offset = 0;
  uint64_t bytes = 0;
};

// One buffer of an operation. A peer may have no block, or several, whose bytes then travel as one
// sequence. Algorithms see it packed, so only the transfers know of strides and gaps.
// The constructors, and reading one from a message, throw Errc::limit beyond kMaxBufferBytes.
class BlockList {
 public:
  BlockList() = default;
  // Drops empty blocks. Those of one peer keep their order.
  explicit BlockList(std::vector<Block> blocks);
  // Rank 0 has the blocks `first`, and each further rank the same, `pitch` bytes on. So the
  // description does not grow with the group.
  BlockList(std::vector<Block> first, uint32_t ranks, uint64_t pitch);

  void fields(auto& io) {
    io(blocks_, ranks_, pitch_);
    if constexpr (std::is_same_v<decltype(io), wire::Reader&>) index();
  }

  [[nodiscard]] uint64_t bytes() const { return starts_.empty() ? 0 : starts_.back() * copies(); }
  [[nodiscard]] Extent of(uint32_t peer) const;
  [[nodiscard]] std::vector<Block> blocks_of(uint32_t peer) const;
  [[nodiscard]] bool repeats() const { return ranks_ != 0; }
  // Only rank 0's if it repeats.
  [[nodiscard]] const std::vector<Block>& blocks() const { return blocks_; }
  // One more than the highest peer.
  [[nodiscard]] uint32_t peer_limit() const;

  // The offset of the lowest byte, and the distance from there to the end of the highest.
  [[nodiscard]] int64_t first_byte() const { return first_byte_; }
  [[nodiscard]] uint64_t span() const { return span_; }

  // Calls visit(offset from first_byte(), bytes of `part` before it, length) for each run of
  // `part`, in order. What lies beyond bytes() is left out.
  void for_each_run(Extent part, const auto& visit) const {
    const uint64_t end = std::min(part.offset + part.bytes, bytes());
    for (uint64_t at = part.offset; at < end;) {
      const Extent run = run_at(at);
      const uint64_t length = std::min(run.bytes, end - at);
      visit(run.offset, at - part.offset, length);
      at += length;
    }
  }

 private:
  void index();
  [[nodiscard]] uint64_t copies() const { return std::max(ranks_, 1U); }
  [[nodiscard]] std::pair<size_t, size_t> indices_of(uint32_t peer) const;
  [[nodiscard]] Extent run_at(uint64_t packed) const;

  std::vector<Block> blocks_;
  uint32_t ranks_ = 0;
  uint64_t pitch_ = 0;

  std::vector<uint64_t> starts_;  // each block's packed offset, and then the end
  int64_t first_byte_ = 0;
  uint64_t span_ = 0;
};

}  // namespace dpuo
