#include "client/mpi/buffers/mirror.hpp"

#include <algorithm>

namespace dpuo::mpi {

Mirror::Mirror(const Region& region, const cuda::Allocation& allocation) : allocation_(allocation) {
  const int64_t low = std::ranges::min(region.pieces, {}, &Piece::low).low();
  memory_.resize(std::ranges::max(region.pieces, {}, &Piece::high).high() - low);
  base_ = address_at(memory_.data(), -low);
  const auto run = [&](int64_t offset, uint64_t bytes) {
    return cuda::Run{address_at(region.base, offset), address_at(base_, offset), bytes};
  };
  for (const Piece& piece : region.pieces) {
    // One copy is faster than many, but what lies between two allocations may not exist.
    const bool at_once = region.is_read && !allocation.has_more;
    if (at_once) read_.push_back(run(piece.low(), piece.high() - piece.low()));
    if (at_once && !region.is_written) continue;
    piece.type->map()->walk(piece.offset, 0, piece.bytes(), [&](int64_t offset, uint64_t bytes) {
      if (region.is_read && !at_once) read_.push_back(run(offset, bytes));
      if (region.is_written) written_.push_back(run(offset, bytes));
    });
  }
}

void Mirror::load() const {
  cuda::await_copies(allocation_);
  cuda::copy(allocation_, read_, cuda::Direction::to_host);
}

void Mirror::deliver() const {
  cuda::copy(allocation_, written_, cuda::Direction::to_device);
}

}  // namespace dpuo::mpi
