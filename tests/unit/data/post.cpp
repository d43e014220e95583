#include "tests/unit/data/post.hpp"

namespace dpuo::test {
namespace {

// Offsets are taken from the buffer's end, so that they are negative.
struct Arrays {
  Arrays(const std::vector<Extent>& blocks, size_t buffer_bytes) {
    for (const Extent& block : blocks) {
      bytes.push_back(block.bytes);
      offsets.push_back(static_cast<int64_t>(block.offset - buffer_bytes));
    }
  }
  std::vector<uint64_t> bytes;
  std::vector<int64_t> offsets;
};

dpu_offload::Request call(const dpu_offload::Group& group, Scenario& scenario, bool persistent) {
  Scenario::Rank& own = scenario.ranks[group.rank()];
  const void* send = own.in_place ? DPUO_IN_PLACE : own.send.data();
  char* recv = own.recv.data();
  const uint64_t bytes = scenario.bytes;
  const uint32_t root = scenario.root;
  const Arrays from(own.send_blocks, own.send.size());
  const Arrays to(own.recv_blocks, own.recv.size());
  switch (scenario.kind) {
    case Kind::alltoall:
      return group.post(persistent ? dpuo_alltoall_init : dpuo_ialltoall, send, recv, bytes);
    case Kind::alltoallv:
      return group.post(persistent ? dpuo_alltoallv_init : dpuo_ialltoallv,
                        own.in_place ? send : own.send.data() + own.send.size(), from.bytes.data(),
                        from.offsets.data(), recv + own.recv.size(), to.bytes.data(),
                        to.offsets.data());
    case Kind::allgather:
      return group.post(persistent ? dpuo_allgather_init : dpuo_iallgather, send, recv, bytes);
    case Kind::allgatherv:
      return group.post(persistent ? dpuo_allgatherv_init : dpuo_iallgatherv, send,
                        recv + own.recv.size(), to.bytes.data(), to.offsets.data());
    case Kind::bcast:
      return group.post(persistent ? dpuo_bcast_init : dpuo_ibcast, recv, bytes, root);
    case Kind::gather:
      return group.post(persistent ? dpuo_gather_init : dpuo_igather, send, recv, bytes, root);
    case Kind::scatter:
      return group.post(persistent ? dpuo_scatter_init : dpuo_iscatter, own.send.data(),
                        own.in_place ? DPUO_IN_PLACE : recv, bytes, root);
    case Kind::allreduce:
      return group.post(persistent ? dpuo_allreduce_init : dpuo_iallreduce, send, recv, bytes / 4,
                        DPUO_UINT32, DPUO_SUM);
    case Kind::reduce:
      return group.post(persistent ? dpuo_reduce_init : dpuo_ireduce, send, recv, bytes / 4,
                        DPUO_UINT32, DPUO_SUM, root);
    default:
      return group.post(persistent ? dpuo_reduce_scatter_block_init : dpuo_ireduce_scatter_block,
                        send, recv, bytes / 4, DPUO_UINT32, DPUO_SUM);
  }
}

}  // namespace

dpu_offload::Request post(const dpu_offload::Group& group, Scenario& scenario) {
  return call(group, scenario, false);
}

dpu_offload::Request prepare(const dpu_offload::Group& group, Scenario& scenario) {
  return call(group, scenario, true);
}

}  // namespace dpuo::test
