#include "client/mpi/buffers/region.hpp"

#include <algorithm>

namespace dpuo::mpi {

uint64_t Region::bytes() const {
  uint64_t total = 0;
  for (const Piece& piece : pieces) total += piece.bytes();
  return total;
}

std::optional<cuda::Allocation> device_allocation_of(const Region& region) {
  if (region.pieces.empty() || !cuda::is_loaded()) return std::nullopt;
  const int64_t low = std::ranges::min(region.pieces, {}, &Piece::low).low();
  const int64_t high = std::ranges::max(region.pieces, {}, &Piece::high).high();
  return cuda::find_allocation(address_at(region.base, low), high - low);
}

Region region_of(const Buffer& buffer, Datatypes& datatypes,
                 const std::function<bool(int block)>& wanted) {
  Region region{.base = buffer.base, .is_read = buffer.is_read, .is_written = buffer.is_written};
  if (buffer.blocks == 0) return region;
  const auto type_of = [&](int block) {
    const Datatype* type =
        buffer.count_of(block) == 0 ? nullptr : datatypes.find(buffer.type_of(block));
    return type != nullptr && type->size != 0 ? type : nullptr;
  };
  if (is_by_rank(buffer.shape) && !buffer.counts.exists()) {
    region.ranks = buffer.blocks;
    if (const Datatype* type = type_of(0)) {
      region.pieces.emplace_back(0, 0, buffer.count * buffer.blocks, *type);
    }
    return region;
  }
  const bool in_a_row = buffer.counts.exists() && !buffer.displacements.exists();
  int64_t end = 0;
  for (int index = 0; index < buffer.blocks; ++index) {
    int block = index;
    if (buffer.order == EdgeOrder::crossed) block = index ^ 1;
    if (buffer.order == EdgeOrder::reversed) block = buffer.blocks - 1 - index;
    const Datatype* type = type_of(block);
    if (type == nullptr || buffer.peer_of(block) == MPI_PROC_NULL) continue;
    const int64_t offset = in_a_row ? end : buffer.offset_of(block, type->extent);
    end = offset + buffer.count_of(block) * type->extent;
    if (wanted && !wanted(block)) continue;
    region.pieces.emplace_back(buffer.peer_of(block), offset, buffer.count_of(block), *type);
  }
  return region;
}

}  // namespace dpuo::mpi
