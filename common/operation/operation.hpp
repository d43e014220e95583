#pragma once

#include "common/operation/blocks.hpp"
#include "common/operation/traits.hpp"

namespace dpuo {

inline constexpr uint32_t kMaxServices = 1U << 15;
inline constexpr uint32_t kMaxPendingPerRank = 1U << 16;
inline constexpr uint32_t kMaxPreparedPerRank = 1U << 16;

// These two travel in messages, and mirror the C API's: append only.
enum class Element : uint8_t { i8, u8, i16, u16, i32, u32, i64, u64, f32, f64, c32, c64 };
enum class ReduceOp : uint8_t { sum, prod, min, max, land, lor, lxor, band, bor, bxor };

// One rank's part in a collective, or one end of a message. The same value serves from the call to
// the daemon. A buffer with one block names the root as its peer if there is one, and else the rank
// itself.
struct Operation {
  Kind kind = Kind::alltoall;
  BlockList send;
  BlockList recv;
  uint32_t root = 0;  // of a message: the world rank at its other end
  Element type = Element::u8;
  ReduceOp op = ReduceOp::sum;
  bool in_place = false;
  bool moves_own_block = true;  // false if the rank's block to itself is in place, or copied by it
  bool is_eager = false;        // a send that may end before its receive is posted
  void fields(auto& io) {
    io(kind, send, recv, root, type, op, in_place, moves_own_block, is_eager);
  }

  [[nodiscard]] const Traits& traits() const { return traits_of(kind); }
  // Of one block, in a kind with Sizes::equal.
  [[nodiscard]] uint64_t block_bytes() const;
  // Equal on all ranks whose calls match.
  [[nodiscard]] uint64_t signature() const;
};

// Names one run of an operation on all ranks and daemons. For a collective, these are its group,
// its place among the group's collectives, and how often it has been started before.
struct OperationId {
  uint64_t group = 0;
  uint64_t sequence = 0;
  uint64_t round = 0;
  void fields(auto& io) { io(group, sequence, round); }
  bool operator==(const OperationId&) const = default;
  bool operator<(const OperationId& other) const {
    if (group != other.group) return group < other.group;
    return sequence != other.sequence ? sequence < other.sequence : round < other.round;
  }
};

// Of the message that has `number` others before it from one world rank to another with this tag.
OperationId message_id(uint64_t group, uint32_t from, uint32_t to, uint64_t tag, uint64_t number);

// Makes an operation in place, by its kind's rule. Where the input then lies in the receive buffer,
// it becomes the send buffer's blocks, and the result is true: both have the same base.
bool make_in_place(Operation& operation, uint32_t rank);

// 0 for an unknown type.
uint32_t size_of(Element type);

// Throws Errc::invalid or ::limit unless a group of `size` ranks can run it.
void validate(const Operation& operation, uint32_t size);

// Folds `value` into a 64-bit hash that is the same on every machine.
uint64_t mix(uint64_t hash, uint64_t value);

}  // namespace dpuo
