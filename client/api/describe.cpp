#include "client/api/describe.hpp"

#include "client/api/boundary.hpp"
#include "client/memory/own_block.hpp"

namespace dpuo::client {

static_assert(static_cast<int>(Element::c64) == DPUO_DOUBLE_COMPLEX);
static_assert(static_cast<int>(ReduceOp::bxor) == DPUO_BXOR);

BlockList Describer::listed(const uint64_t* bytes, const int64_t* offsets) const {
  required(bytes, "sizes");
  std::vector<Block> blocks;
  for (uint32_t peer = 0; peer < size_; ++peer) {
    if (bytes[peer] == 0) continue;
    required(offsets, "offsets");
    blocks.push_back({peer, offsets[peer], bytes[peer]});
  }
  return BlockList(std::move(blocks));
}

// For a kind whose blocks all have one size.
Description Describer::even(Kind kind, const void* send, void* recv, uint64_t bytes,
                            uint32_t root) const {
  if (root >= size_) fail(Errc::invalid, "root {} is not in a group of {}", root, size_);
  const Traits& traits = traits_of(kind);
  const auto blocks = [&](Shape shape) {
    if (!is_used(shape, rank_ == root)) return BlockList();
    if (is_by_rank(shape)) return BlockList({{0, 0, bytes}}, size_, bytes);
    return BlockList({{traits.rooted ? root : rank_, 0, bytes}});
  };
  Operation operation{kind, blocks(traits.send), blocks(traits.recv), root};
  // In place, the receive buffer of a reduction holds the whole input.
  if (traits.in_place == InPlace::whole && send == DPUO_IN_PLACE && operation.recv.bytes() != 0) {
    operation.recv = operation.send;
  }
  return with_in_place({std::move(operation), send, recv});
}

Description Describer::with_in_place(Description description) const {
  Operation& operation = description.operation;
  const Traits& traits = operation.traits();
  if (traits.in_place == InPlace::never || (traits.rooted && rank_ != operation.root)) {
    return description;
  }
  const bool by_recv = traits.send == Shape::each_rank_at_root;
  if ((by_recv ? description.recv : description.send) != DPUO_IN_PLACE) return description;
  (by_recv ? operation.recv : operation.send) = {};
  if (make_in_place(operation, rank_)) description.send = description.recv;
  return description;
}

Description Describer::reduction(Kind kind, const void* send, void* recv, uint64_t count,
                                 dpuo_datatype type, dpuo_op op, uint32_t root) const {
  if (static_cast<unsigned>(type) > DPUO_DOUBLE_COMPLEX || static_cast<unsigned>(op) > DPUO_BXOR) {
    fail(Errc::invalid, "unknown datatype or reduction");
  }
  const auto element = static_cast<Element>(type);
  // Clamped so that it cannot wrap around, and is still refused.
  const uint64_t bytes = std::min(count, kMaxBufferBytes + 1) * size_of(element);
  Description description = even(kind, send, recv, bytes, root);
  description.operation.type = element;
  description.operation.op = static_cast<ReduceOp>(op);
  return description;
}

Description Describer::alltoall(const void* send, void* recv, uint64_t bytes) const {
  return even(Kind::alltoall, send, recv, bytes, 0);
}

Description Describer::alltoallv(const void* send, const uint64_t* send_bytes,
                                 const int64_t* send_offsets, void* recv,
                                 const uint64_t* recv_bytes, const int64_t* recv_offsets) const {
  BlockList from = send == DPUO_IN_PLACE ? BlockList() : listed(send_bytes, send_offsets);
  return with_in_place(
      {{Kind::alltoallv, std::move(from), listed(recv_bytes, recv_offsets)}, send, recv});
}

Description Describer::allgather(const void* send, void* recv, uint64_t bytes) const {
  return even(Kind::allgather, send, recv, bytes, 0);
}

Description Describer::allgatherv(const void* send, void* recv, const uint64_t* recv_bytes,
                                  const int64_t* recv_offsets) const {
  BlockList to = listed(recv_bytes, recv_offsets);
  BlockList own({{rank_, 0, recv_bytes[rank_]}});
  return with_in_place({{Kind::allgatherv, std::move(own), std::move(to)}, send, recv});
}

Description Describer::bcast(void* buffer, uint64_t bytes, uint32_t root) const {
  return even(Kind::bcast, buffer, buffer, bytes, root);
}

Description Describer::gather(const void* send, void* recv, uint64_t bytes, uint32_t root) const {
  return even(Kind::gather, send, recv, bytes, root);
}

Description Describer::scatter(const void* send, void* recv, uint64_t bytes, uint32_t root) const {
  return even(Kind::scatter, send, recv, bytes, root);
}

Description Describer::allreduce(const void* send, void* recv, uint64_t count, dpuo_datatype type,
                                 dpuo_op op) const {
  return reduction(Kind::allreduce, send, recv, count, type, op, 0);
}

Description Describer::reduce(const void* send, void* recv, uint64_t count, dpuo_datatype type,
                              dpuo_op op, uint32_t root) const {
  return reduction(Kind::reduce, send, recv, count, type, op, root);
}

Description Describer::reduce_scatter_block(const void* send, void* recv, uint64_t count,
                                            dpuo_datatype type, dpuo_op op) const {
  return reduction(Kind::reduce_scatter_block, send, recv, count, type, op, 0);
}

void require_buffers(const Description& description) {
  const auto require = [&](const void* base, const BlockList& blocks) {
    const void* first = address_at(base, blocks.first_byte());
    if (blocks.bytes() != 0 && (first == nullptr || first == DPUO_IN_PLACE)) {
      fail(Errc::invalid, "{} got NULL or DPUO_IN_PLACE where it needs a buffer",
           name_of(description.operation.kind));
    }
  };
  if (!description.served_send) require(description.send, description.operation.send);
  if (!description.served_recv) require(description.recv, description.operation.recv);
}

}  // namespace dpuo::client
