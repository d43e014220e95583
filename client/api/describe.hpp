#pragma once

#include <dpu_offload.h>

#include "client/session/handles.hpp"

namespace dpuo::client {

// Turns the arguments of the C API's collectives into descriptions.
class Describer {
 public:
  explicit Describer(const Group& group)
      : rank_(group.rank), size_(static_cast<uint32_t>(group.members.size())) {}

  Description alltoall(const void* send, void* recv, uint64_t bytes) const;
  Description alltoallv(const void* send, const uint64_t* send_bytes, const int64_t* send_offsets,
                        void* recv, const uint64_t* recv_bytes, const int64_t* recv_offsets) const;
  Description allgather(const void* send, void* recv, uint64_t bytes) const;
  Description allgatherv(const void* send, void* recv, const uint64_t* recv_bytes,
                         const int64_t* recv_offsets) const;
  Description bcast(void* buffer, uint64_t bytes, uint32_t root) const;
  Description gather(const void* send, void* recv, uint64_t bytes, uint32_t root) const;
  Description scatter(const void* send, void* recv, uint64_t bytes, uint32_t root) const;
  Description allreduce(const void* send, void* recv, uint64_t count, dpuo_datatype type,
                        dpuo_op op) const;
  Description reduce(const void* send, void* recv, uint64_t count, dpuo_datatype type, dpuo_op op,
                     uint32_t root) const;
  Description reduce_scatter_block(const void* send, void* recv, uint64_t count, dpuo_datatype type,
                                   dpuo_op op) const;

 private:
  [[nodiscard]] BlockList listed(const uint64_t* bytes, const int64_t* offsets) const;
  Description even(Kind kind, const void* send, void* recv, uint64_t bytes, uint32_t root) const;
  Description reduction(Kind kind, const void* send, void* recv, uint64_t count, dpuo_datatype type,
                        dpuo_op op, uint32_t root) const;
  [[nodiscard]] Description with_in_place(Description description) const;

  uint32_t rank_;
  uint32_t size_;
};

// Throws Errc::invalid if blocks lie at NULL or DPUO_IN_PLACE.
void require_buffers(const Description& description);

}  // namespace dpuo::client
