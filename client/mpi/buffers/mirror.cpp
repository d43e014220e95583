#include "client/mpi/buffers/mirror.hpp"

#include <algorithm>

namespace dpuo::mpi {
namespace {

// Offsets from the region's base.
struct Range {
  int64_t low;
  int64_t high;
};

// From the first to the last byte of each piece.
std::vector<Range> ranges_of(const Region& region) {
  std::vector<Range> ranges;
  for (const Piece& piece : region.pieces) {
    const int64_t first = piece.offset + piece.type->first_byte;
    const int64_t last = first + (piece.count - 1) * piece.type->extent;
    ranges.push_back({std::min(first, last), std::max(first, last) + piece.type->span});
  }
  return ranges;
}

// Finds the bytes that datatypes cover by unpacking ones into zeroed memory, which starts at
// `origin`.
std::vector<Range> covered_ranges(const Region& region, std::vector<char>& memory, int64_t origin) {
  for (const Piece& piece : region.pieces) {
    const std::vector<char> ones(piece.bytes(), 1);
    piece.type->unpack(ones.data(), piece.bytes(),
                       address_at(memory.data(), piece.offset - origin));
  }
  std::vector<Range> ranges;
  for (auto low = std::find(memory.begin(), memory.end(), 1); low != memory.end();) {
    const auto high = std::find(low, memory.end(), 0);
    ranges.push_back({origin + (low - memory.begin()), origin + (high - memory.begin())});
    low = std::find(high, memory.end(), 1);
  }
  return ranges;
}

}  // namespace

std::optional<cuda::Allocation> device_allocation_of(const Region& region) {
  if (region.pieces.empty() || !cuda::is_loaded()) return std::nullopt;
  const Piece& first = region.pieces.front();
  return cuda::find_allocation(address_at(region.base, first.offset + first.type->first_byte));
}

bool suits_gpu_direct(const Region& region, const cuda::Allocation& allocation) {
  return !allocation.managed && region.pieces.size() == 1 && region.pieces.front().type->dense;
}

Mirror::Mirror(const Region& region, const cuda::Allocation& allocation) : allocation_(allocation) {
  const std::vector<Range> pieces = ranges_of(region);
  Range whole = pieces.front();
  for (const Range& piece : pieces) {
    whole = {std::min(whole.low, piece.low), std::max(whole.high, piece.high)};
  }
  memory_.resize(whole.high - whole.low);
  base_ = address_at(memory_.data(), -whole.low);

  const auto runs_of = [&](const std::vector<Range>& ranges) {
    std::vector<cuda::Run> runs;
    runs.reserve(ranges.size());
    for (const Range& range : ranges) {
      runs.push_back({address_at(region.base, range.low), address_at(base_, range.low),
                      static_cast<size_t>(range.high - range.low)});
    }
    return runs;
  };
  if (region.is_read) read_ = runs_of(pieces);
  if (region.is_written) {
    const bool dense = std::all_of(region.pieces.begin(), region.pieces.end(),
                                   [](const Piece& piece) { return piece.type->dense; });
    written_ = runs_of(dense ? pieces : covered_ranges(region, memory_, whole.low));
  }
}

void Mirror::load() const {
  cuda::copy(allocation_, read_, cuda::Direction::to_host);
}

void Mirror::deliver() const {
  cuda::copy(allocation_, written_, cuda::Direction::to_device);
}

}  // namespace dpuo::mpi
