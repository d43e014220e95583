#include "client/mpi/buffers/view.hpp"

#include <sys/mman.h>
#include <unistd.h>

namespace dpuo::mpi {
namespace {

constexpr uint64_t kHarmlessGapBytes = 16 << 20;
constexpr size_t kMaxStridedBlocks = 65536;

// Each run is a transfer of its own, and on the thread path a round trip.
constexpr uint64_t kShortestDirectRun = 4 << 10;
constexpr uint64_t kShortestThreadRun = 16 << 10;

// RDMA pins the whole range from the first piece to the last, which may be mostly gaps, or lead
// from one allocation to another.
bool is_scattered(void* base, const BlockList& blocks) {
  static const uint64_t page = sysconf(_SC_PAGESIZE);
  if (blocks.span() < blocks.bytes() + page) return false;
  if (blocks.span() > 2 * blocks.bytes() + kHarmlessGapBytes) return true;
  char* first = address_at(base, blocks.first_byte());
  const uint64_t before = reinterpret_cast<uintptr_t>(first) % page;
  return msync(first - before, before + blocks.span(), MS_ASYNC) != 0;  // only checks the mapping
}

std::optional<BlockList> map_directly(const Region& region, uint64_t shortest_run) {
  const int64_t shares = std::max(region.ranks, 1U);
  std::vector<Block> blocks;
  int64_t low = INT64_MAX;
  int64_t high = INT64_MIN;
  for (const Piece& piece : region.pieces) {
    if (piece.type->extent <= 0) return std::nullopt;
    const std::optional<Runs> runs = piece.type->map()->runs(piece.count / shares);
    if (!runs) return std::nullopt;
    const bool is_one_run = runs->size() == 1 && runs->front().count == 1;
    for (Block run : *runs) {
      if (!is_one_run && (run.length < shortest_run || blocks.size() > kMaxStridedBlocks)) {
        return std::nullopt;
      }
      run.peer = piece.peer;
      run.offset += piece.offset;
      blocks.push_back(run);
    }
    low = std::min(low, piece.low());
    high = std::max(high, piece.high());
  }
  if (static_cast<uint64_t>(high - low) > kMaxBufferBytes) return std::nullopt;
  const Piece& first = region.pieces.front();
  BlockList list(std::move(blocks), region.ranks,
                 region.ranks == 0 ? 0 : first.count / shares * first.type->extent);
  return is_scattered(region.base, list) ? std::nullopt : std::optional(std::move(list));
}

BlockList map_as_packed(const Region& region) {
  const uint64_t shares = std::max(region.ranks, 1U);
  std::vector<Block> blocks;
  int64_t position = 0;
  for (const Piece& piece : region.pieces) {
    blocks.push_back({static_cast<uint32_t>(piece.peer), position, piece.bytes() / shares});
    position += piece.bytes();
  }
  return {std::move(blocks), region.ranks, region.ranks == 0 ? 0 : position / shares};
}

}  // namespace

View::View(const Region& region, Dpu::Reach reach) : base(region.base) {
  if (region.pieces.empty()) return;
  const std::optional<cuda::Allocation> device = device_allocation_of(region);
  on_device = device.has_value();
  std::optional<BlockList> direct;
  if (!device || (reach.device_memory && !device->managed)) {
    direct = map_directly(region, reach.direct ? kShortestDirectRun : kShortestThreadRun);
  }
  if (direct && (!device || direct->span() == direct->bytes())) {
    blocks = std::move(*direct);
    return;
  }
  blocks = map_as_packed(region);
  served = std::make_shared<Packed>(region);
}

}  // namespace dpuo::mpi
