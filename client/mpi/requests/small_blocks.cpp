#include "client/mpi/requests/small_blocks.hpp"

#include <climits>

namespace dpuo::mpi {

// Never empty, since an MPI may refuse a null array.
void SmallBlocks::Array::reset(int size, bool wide) {
  narrow_.assign(wide ? 0 : size + 1, 0);
  wide_.assign(wide ? size + 1 : 0, 0);
}

void SmallBlocks::Array::set(int index, int64_t value) {
  if (!wide_.empty()) {
    wide_[index] = value;
  } else if (value <= INT_MAX) {
    narrow_[index] = static_cast<int>(value);
  } else {
    fail(Errc::limit, "the small blocks of an in-place all-to-all are too large; lower min-size");
  }
}

Numbers SmallBlocks::Array::numbers() const {
  return wide_.empty() ? Numbers(narrow_.data()) : Numbers(wide_.data());
}

SmallBlocks::SmallBlocks(Call& call, Communicator& comm, bool leaves_out_large) {
  const auto trim = [&](Buffer& buffer, Arrays& arrays) {
    if (buffer.blocks == 0) return;
    const auto stays = [&](int block) {
      return !leaves_out_large || !is_large_block(call, comm, buffer, block);
    };
    if (!buffer.counts.exists()) {
      if (!stays(0)) buffer.count = 0;
      return;
    }
    arrays.counts.reset(buffer.blocks, buffer.counts.wide());
    for (int block = 0; block < buffer.blocks; ++block) {
      if (stays(block)) arrays.counts.set(block, buffer.counts[block]);
    }
    buffer.counts = arrays.counts.numbers();
    if (!buffer.has_types) return;
    // A Fortran binding's array lasts only for the call.
    arrays.types.assign(buffer.types, buffer.types + buffer.blocks);
    buffer.types = arrays.types.data();
  };
  trim(call.send, send_);
  trim(call.recv, recv_);
  if (!call.traits().is_all_to_all()) return;
  // Open MPI takes equal pointers, such as two null ones, for MPI_IN_PLACE.
  if (call.send.base == MPI_IN_PLACE || call.send.base == call.recv.base) {
    call.send =
        packed_copy(call.send.base == MPI_IN_PLACE ? call.recv : call.send, comm.runtime.datatypes);
  }
}

Buffer SmallBlocks::packed_copy(const Buffer& buffer, Datatypes& datatypes) {
  copied_ = region_of(buffer, datatypes);
  packed_.resize(copied_.bytes() + 1);
  // With one datatype the unit is its element, so that the numbers are as small as the program's.
  const int64_t unit =
      buffer.has_types || copied_.pieces.empty() ? 1 : copied_.pieces.front().type->size;
  copy_.counts.reset(buffer.blocks, buffer.counts.wide());
  copy_.displacements.reset(buffer.blocks, buffer.displacements.wide());
  int64_t position = 0;
  for (const Piece& piece : copied_.pieces) {
    copy_.counts.set(piece.peer, piece.bytes() / unit);
    copy_.displacements.set(piece.peer, position / unit);
    position += piece.bytes();
  }
  Buffer copy = buffer;
  copy.base = packed_.data();
  copy.counts = copy_.counts.numbers();
  copy.displacements = copy_.displacements.numbers();
  copy.type = packed_type_.emplace(unit, MPI_PACKED).get();
  if (buffer.has_types) {
    copy_.types.assign(buffer.blocks, MPI_PACKED);
    copy.types = copy_.types.data();
  }
  return copy;
}

void SmallBlocks::load() {
  char* bytes = packed_.data();
  for (const Piece& piece : copied_.pieces) {
    piece.type->pack(address_at(copied_.base, piece.offset), piece.count, bytes);
    bytes += piece.bytes();
  }
}

}  // namespace dpuo::mpi
