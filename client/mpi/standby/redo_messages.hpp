#pragma once

#include "common/operation/operation.hpp"

// What ranks say to each other once their DPUs have failed; see Redo. All ranks of a session have
// one release of this, which MPI_Init has checked.
namespace dpuo::mpi::redo {

template <uint16_t kNumber>
struct About {
  static constexpr uint16_t kType = kNumber;
  OperationId id;
  void fields(auto& io) { io(id); }
};
using NothingYet = About<460>;
using Delivered = About<461>;
using Enough = About<462>;

struct Offer {
  static constexpr uint16_t kType = 463;
  OperationId id;
  uint64_t bytes = 0;
  void fields(auto& io) { io(id, bytes); }
};

struct Want {
  static constexpr uint16_t kType = 464;
  OperationId id;
  bool needs_answer = false;
  void fields(auto& io) { io(id, needs_answer); }
};

struct Pull {
  static constexpr uint16_t kType = 465;
  OperationId id;
  uint64_t stream = 0;
  uint64_t offset = 0;  // among the offered bytes
  uint64_t bytes = 0;
  void fields(auto& io) { io(id, stream, offset, bytes); }
};

struct Piece {
  static constexpr uint16_t kType = 466;
  uint64_t stream = 0;
  std::string bytes;
  void fields(auto& io) { io(stream, bytes); }
};

}  // namespace dpuo::mpi::redo
