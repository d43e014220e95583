#pragma once

#include <functional>

#include "client/memory/cuda.hpp"
#include "client/mpi/buffers/buffer.hpp"
#include "client/mpi/buffers/datatype.hpp"

namespace dpuo::mpi {

// Some elements of the program's memory, for one peer. Never empty.
struct Piece {
  Piece(int to, int64_t at, int64_t elements, const Datatype& element)
      : peer(to), offset(at), count(elements), type(&element), kept(element.keep()) {}

  [[nodiscard]] int64_t bytes() const { return count * type->size; }
  // The offsets of its first byte, and of the end of its last.
  [[nodiscard]] int64_t low() const {
    return offset + type->first_byte + std::min<int64_t>((count - 1) * type->extent, 0);
  }
  [[nodiscard]] int64_t high() const {
    return low() + std::abs((count - 1) * type->extent) + type->span;
  }

  int peer;
  int64_t offset;  // in bytes
  int64_t count;
  const Datatype* type;
  std::shared_ptr<const Datatype> kept;
};

// A buffer that outlives the arguments of its call. A peer's pieces are in the order of their
// bytes.
struct Region {
  [[nodiscard]] uint64_t bytes() const;

  void* base = nullptr;
  std::vector<Piece> pieces;
  uint32_t ranks = 0;  // if set, the one piece is this many ranks' equal shares
  bool is_read = false;
  bool is_written = false;
};

// The device allocation that holds a region; nothing if that is host memory or empty.
std::optional<cuda::Allocation> device_allocation_of(const Region& region);

// Without `wanted`, all its blocks.
Region region_of(const Buffer& buffer, Datatypes& datatypes,
                 const std::function<bool(int block)>& wanted = nullptr);

}  // namespace dpuo::mpi
