#include "common/operation/operation.hpp"

#include "common/sys/error.hpp"

namespace dpuo {
namespace {

bool is_defined(ReduceOp op, Element type) {
  const bool complex = type == Element::c32 || type == Element::c64;
  const bool real = type == Element::f32 || type == Element::f64;
  switch (op) {
    case ReduceOp::sum:
    case ReduceOp::prod:
      return true;
    case ReduceOp::min:
    case ReduceOp::max:
      return !complex;
    case ReduceOp::land:
    case ReduceOp::lor:
    case ReduceOp::lxor:
    case ReduceOp::band:
    case ReduceOp::bor:
    case ReduceOp::bxor:
      return !complex && !real;
  }
  return false;
}

void validate_reduction(const Operation& operation) {
  const uint32_t element = size_of(operation.type);
  if (element == 0) fail(Errc::invalid, "unknown datatype");
  if (!is_defined(operation.op, operation.type)) {
    fail(Errc::invalid, "this reduction is not defined on this datatype");
  }
  for (const Block& block : operation.send.blocks()) {
    if (block.length % element != 0) fail(Errc::invalid, "a vector ends inside an element");
  }
}

}  // namespace

uint64_t mix(uint64_t hash, uint64_t value) {
  // SplitMix64's finalizer.
  uint64_t x = (hash ^ value) + 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

uint64_t Operation::block_bytes() const {
  const BlockList& list = send.bytes() != 0 ? send : recv;
  return list.bytes() == 0 ? 0 : list.of(list.blocks().front().peer).bytes;
}

uint64_t Operation::signature() const {
  const Traits& row = traits();
  if (row.algorithm == Algorithm::message) return 0;
  const bool swaps = in_place && row.in_place == InPlace::swap;
  uint64_t hash = 0;
  for (const uint64_t value :
       {static_cast<uint64_t>(kind), uint64_t{root}, static_cast<uint64_t>(type),
        static_cast<uint64_t>(op), static_cast<uint64_t>(swaps)}) {
    hash = mix(hash, value);
  }
  if (row.sizes == Sizes::equal) return mix(hash, block_bytes());
  if (row.sizes == Sizes::shared) {
    const BlockList& all = row.send == Shape::each_rank ? send : recv;
    for (uint32_t peer = 0; peer < all.peer_limit(); ++peer) hash = mix(hash, all.of(peer).bytes);
  }
  return hash;
}

OperationId message_id(uint64_t group, uint32_t from, uint32_t to, uint64_t tag, uint64_t number) {
  return {mix(mix(~group, 0), uint64_t{from} << 32 | to), tag, number};
}

bool make_in_place(Operation& operation, uint32_t rank) {
  const Traits& traits = operation.traits();
  operation.in_place = true;
  switch (traits.in_place) {
    case InPlace::swap:
    case InPlace::root_keeps:
      operation.moves_own_block = false;
      return false;
    case InPlace::own_block:
      operation.moves_own_block = false;
      operation.send = BlockList(operation.recv.blocks_of(rank));
      return true;
    case InPlace::whole:
      operation.send = operation.recv;
      if (traits.send == Shape::each_rank) {
        operation.recv =
            BlockList({{rank, operation.send.first_byte(), operation.send.of(rank).bytes}});
      }
      return true;
    case InPlace::never:
    case InPlace::through_copy:
      break;
  }
  fail(Errc::invalid, "{} cannot run in place", traits.name);
}

uint32_t size_of(Element type) {
  switch (type) {
    case Element::i8:
    case Element::u8:
      return 1;
    case Element::i16:
    case Element::u16:
      return 2;
    case Element::i32:
    case Element::u32:
    case Element::f32:
      return 4;
    case Element::i64:
    case Element::u64:
    case Element::f64:
    case Element::c32:
      return 8;
    case Element::c64:
      return 16;
  }
  return 0;
}

void validate(const Operation& operation, uint32_t size) {
  const Traits& traits = operation.traits();
  if (operation.root >= size) {
    fail(Errc::invalid, "root {} is not in a group of {}", operation.root, size);
  }
  if (std::max(operation.send.peer_limit(), operation.recv.peer_limit()) > size) {
    fail(Errc::invalid, "a block's peer is not in a group of {}", size);
  }
  if (traits.reduces) validate_reduction(operation);
}

}  // namespace dpuo
