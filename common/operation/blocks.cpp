#include "common/operation/blocks.hpp"

#include "common/sys/error.hpp"

namespace dpuo {
namespace {

using Wide = __int128_t;

bool by_peer(const Block& a, const Block& b) {
  return a.peer < b.peer;
}

uint64_t within_limit(Wide bytes) {
  if (bytes > Wide{kMaxBufferBytes}) fail(Errc::limit, "a buffer is over the limit of 16 TiB");
  return static_cast<uint64_t>(bytes);
}

uint64_t product(uint64_t a, uint64_t b) {
  return within_limit(Wide{within_limit(a)} * within_limit(b));
}

}  // namespace

BlockList::BlockList(std::vector<Block> blocks) : BlockList(std::move(blocks), 0, 0) {}

BlockList::BlockList(std::vector<Block> first, uint32_t ranks, uint64_t pitch)
    : blocks_(std::move(first)), ranks_(ranks), pitch_(pitch) {
  std::erase_if(blocks_, [](const Block& block) { return block.length == 0 || block.count == 0; });
  if (!std::is_sorted(blocks_.begin(), blocks_.end(), by_peer)) {
    std::stable_sort(blocks_.begin(), blocks_.end(), by_peer);
  }
  index();
}

void BlockList::index() {
  starts_.clear();
  first_byte_ = 0;
  span_ = 0;
  if (blocks_.empty()) return;
  if (!std::is_sorted(blocks_.begin(), blocks_.end(), by_peer) || ranks_ > kMaxRanks ||
      blocks_.back().peer >= (repeats() ? 1 : kMaxRanks)) {
    fail(Errc::invalid, "a buffer's blocks name impossible peers");
  }
  starts_.reserve(blocks_.size() + 1);
  starts_.push_back(0);
  first_byte_ = INT64_MAX;
  Wide end = INT64_MIN;
  for (const Block& block : blocks_) {
    const uint64_t bytes = product(block.length, block.count);
    if (bytes == 0) fail(Errc::invalid, "a buffer has an empty block");
    starts_.push_back(within_limit(starts_.back() + bytes));
    first_byte_ = std::min(first_byte_, block.offset);
    end = std::max(end, Wide{block.offset} + product(block.count - 1, block.stride) + block.length);
  }
  product(starts_.back(), copies());
  span_ = within_limit(end - first_byte_ + product(copies() - 1, pitch_));
}

std::pair<size_t, size_t> BlockList::indices_of(uint32_t peer) const {
  if (repeats()) return {0, peer < ranks_ ? blocks_.size() : 0};
  const auto range = std::equal_range(blocks_.begin(), blocks_.end(), Block{peer}, by_peer);
  return {range.first - blocks_.begin(), range.second - blocks_.begin()};
}

Extent BlockList::of(uint32_t peer) const {
  const auto [first, last] = indices_of(peer);
  if (first == last) return {};
  const uint64_t bytes = starts_[last] - starts_[first];
  return {repeats() ? peer * bytes : starts_[first], bytes};
}

std::vector<Block> BlockList::blocks_of(uint32_t peer) const {
  const auto [first, last] = indices_of(peer);
  std::vector<Block> own(blocks_.data() + first, blocks_.data() + last);
  for (Block& block : own) {
    block.peer = peer;
    if (repeats()) block.offset += static_cast<int64_t>(peer * pitch_);
  }
  return own;
}

uint32_t BlockList::peer_limit() const {
  if (blocks_.empty()) return 0;
  return repeats() ? ranks_ : blocks_.back().peer + 1;
}

// The rest of the run that holds this packed byte.
Extent BlockList::run_at(uint64_t packed) const {
  const uint64_t copy = packed / starts_.back();
  packed %= starts_.back();
  const auto index = std::upper_bound(starts_.begin(), starts_.end(), packed) - starts_.begin() - 1;
  const Block& block = blocks_[index];
  const uint64_t run = (packed - starts_[index]) / block.length;
  const uint64_t skipped = (packed - starts_[index]) % block.length;
  const auto start = static_cast<uint64_t>(block.offset - first_byte_);
  return {copy * pitch_ + start + run * block.stride + skipped, block.length - skipped};
}

}  // namespace dpuo
