#include "client/mpi/buffers/byte_view.hpp"

#include <sys/mman.h>
#include <unistd.h>

namespace dpuo::mpi {
namespace {

constexpr uint64_t kHarmlessGapBytes = 16 << 20;
constexpr size_t kMaxStridedBlocks = 65536;

// Each run is a transfer of its own, and on the thread path a round trip.
constexpr uint64_t kShortestDirectRun = 4 << 10;
constexpr uint64_t kShortestThreadRun = 16 << 10;

}  // namespace

ByteView::ByteView(Region region, const client::Session& session, bool always_pack)
    : region_(std::move(region)) {
  if (region_.pieces.empty()) return;
  if (always_pack ||
      !map_directly(session.has_direct_path() ? kShortestDirectRun : kShortestThreadRun)) {
    make_packed_copy();
  }
}

bool ByteView::map_directly(uint64_t shortest_run) {
  const int64_t shares = std::max(region_.ranks, 1U);
  std::vector<Block> blocks;
  uint64_t covered = 0;
  for (const Piece& piece : region_.pieces) {
    const Datatype& type = *piece.type;
    if (!type.runs || type.extent <= 0) return false;
    const std::optional<Runs> runs = repeat(*type.runs, piece.count / shares, type.extent);
    if (!runs) return false;
    const bool is_one_run = runs->size() == 1 && runs->front().count == 1;
    if (!is_one_run && (runs->front().length < shortest_run || blocks.size() > kMaxStridedBlocks)) {
      return false;
    }
    for (Block run : *runs) {
      run.peer = piece.peer;
      run.offset += piece.offset;
      blocks.push_back(run);
    }
    covered += (piece.count - 1) * type.extent + type.span;
  }
  const Piece& first = region_.pieces.front();
  blocks_ = BlockList(std::move(blocks), region_.ranks,
                      region_.ranks == 0 ? 0 : first.count / shares * first.type->extent);
  return !is_scattered(covered);
}

// RDMA pins the whole range from the first piece to the last, which may be mostly gaps, or lead
// from one allocation to another.
bool ByteView::is_scattered(uint64_t covered) const {
  static const uint64_t page = sysconf(_SC_PAGESIZE);
  if (blocks_.span() < covered + page) return false;
  if (blocks_.span() > 2 * covered + kHarmlessGapBytes) return true;
  char* first = address_at(region_.base, blocks_.first_byte());
  const uint64_t before = reinterpret_cast<uintptr_t>(first) % page;
  return msync(first - before, before + blocks_.span(), MS_ASYNC) != 0;  // only checks the mapping
}

void ByteView::make_packed_copy() {
  const uint64_t shares = std::max(region_.ranks, 1U);
  std::vector<Block> blocks;
  int64_t position = 0;
  for (const Piece& piece : region_.pieces) {
    blocks.push_back({static_cast<uint32_t>(piece.peer), position, piece.bytes() / shares});
    position += piece.bytes();
  }
  blocks_ = BlockList(std::move(blocks), region_.ranks, region_.ranks == 0 ? 0 : position / shares);
  packed_.reset(new char[position]);
}

void ByteView::load() const {
  if (!packed_ || !region_.is_read) return;
  char* bytes = packed_.get();
  for (const Piece& piece : region_.pieces) {
    piece.type->pack(address_at(region_.base, piece.offset), piece.count, bytes);
    bytes += piece.bytes();
  }
}

void ByteView::deliver() const {
  if (!packed_ || !region_.is_written) return;
  const char* bytes = packed_.get();
  for (const Piece& piece : region_.pieces) {
    piece.type->unpack(bytes, piece.bytes(), address_at(region_.base, piece.offset));
    bytes += piece.bytes();
  }
}

}  // namespace dpuo::mpi
