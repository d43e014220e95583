// The C API's collectives, and their persistent forms.
#include "client/api/boundary.hpp"
#include "client/api/describe.hpp"
#include "client/api/handles.hpp"

using dpuo::client::Describer;
using dpuo::client::Starts;

namespace {

template <class Describe, class... Args>
dpuo_status post(Starts starts, dpuo_group* group, dpuo_request** request, Describe describe,
                 Args... args) {
  using namespace dpuo::client;  // NOLINT(google-build-using-namespace)
  return guarded([&] {
    required(request, "request") = nullptr;
    Session& session = required(group, "group").context.session;
    const Describer describer(group->group);
    Description description = (describer.*describe)(args...);
    require_buffers(description);
    auto prepared = session.prepare(&group->group, std::move(description), starts);
    dpuo::OperationId id{group->group.id, group->next_sequence};
    auto made = std::make_unique<dpuo_request>(group->context);
    if (starts == Starts::once) {
      made->run = session.start(*prepared, id);
    } else {
      made->prepared = std::move(prepared);
      made->start = [&session, id](Prepared& operation) mutable {
        RequestPtr run = session.start(operation, id);
        ++id.round;
        return run;
      };
    }
    ++group->next_sequence;  // only now, since a call that fails has posted nothing
    *request = group->context.keep(std::move(made));
  });
}

}  // namespace

dpuo_status dpuo_ialltoall(dpuo_group* group, const void* send, void* recv, uint64_t bytes,
                           dpuo_request** request) {
  return post(Starts::once, group, request, &Describer::alltoall, send, recv, bytes);
}

dpuo_status dpuo_alltoall_init(dpuo_group* group, const void* send, void* recv, uint64_t bytes,
                               dpuo_request** request) {
  return post(Starts::many, group, request, &Describer::alltoall, send, recv, bytes);
}

dpuo_status dpuo_ialltoallv(dpuo_group* group, const void* send, const uint64_t* send_bytes,
                            const int64_t* send_offsets, void* recv, const uint64_t* recv_bytes,
                            const int64_t* recv_offsets, dpuo_request** request) {
  return post(Starts::once, group, request, &Describer::alltoallv, send, send_bytes, send_offsets,
              recv, recv_bytes, recv_offsets);
}

dpuo_status dpuo_alltoallv_init(dpuo_group* group, const void* send, const uint64_t* send_bytes,
                                const int64_t* send_offsets, void* recv, const uint64_t* recv_bytes,
                                const int64_t* recv_offsets, dpuo_request** request) {
  return post(Starts::many, group, request, &Describer::alltoallv, send, send_bytes, send_offsets,
              recv, recv_bytes, recv_offsets);
}

dpuo_status dpuo_iallgather(dpuo_group* group, const void* send, void* recv, uint64_t bytes,
                            dpuo_request** request) {
  return post(Starts::once, group, request, &Describer::allgather, send, recv, bytes);
}

dpuo_status dpuo_allgather_init(dpuo_group* group, const void* send, void* recv, uint64_t bytes,
                                dpuo_request** request) {
  return post(Starts::many, group, request, &Describer::allgather, send, recv, bytes);
}

dpuo_status dpuo_iallgatherv(dpuo_group* group, const void* send, void* recv,
                             const uint64_t* recv_bytes, const int64_t* recv_offsets,
                             dpuo_request** request) {
  return post(Starts::once, group, request, &Describer::allgatherv, send, recv, recv_bytes,
              recv_offsets);
}

dpuo_status dpuo_allgatherv_init(dpuo_group* group, const void* send, void* recv,
                                 const uint64_t* recv_bytes, const int64_t* recv_offsets,
                                 dpuo_request** request) {
  return post(Starts::many, group, request, &Describer::allgatherv, send, recv, recv_bytes,
              recv_offsets);
}

dpuo_status dpuo_ibcast(dpuo_group* group, void* buffer, uint64_t bytes, uint32_t root,
                        dpuo_request** request) {
  return post(Starts::once, group, request, &Describer::bcast, buffer, bytes, root);
}

dpuo_status dpuo_bcast_init(dpuo_group* group, void* buffer, uint64_t bytes, uint32_t root,
                            dpuo_request** request) {
  return post(Starts::many, group, request, &Describer::bcast, buffer, bytes, root);
}

dpuo_status dpuo_igather(dpuo_group* group, const void* send, void* recv, uint64_t bytes,
                         uint32_t root, dpuo_request** request) {
  return post(Starts::once, group, request, &Describer::gather, send, recv, bytes, root);
}

dpuo_status dpuo_gather_init(dpuo_group* group, const void* send, void* recv, uint64_t bytes,
                             uint32_t root, dpuo_request** request) {
  return post(Starts::many, group, request, &Describer::gather, send, recv, bytes, root);
}

dpuo_status dpuo_iscatter(dpuo_group* group, const void* send, void* recv, uint64_t bytes,
                          uint32_t root, dpuo_request** request) {
  return post(Starts::once, group, request, &Describer::scatter, send, recv, bytes, root);
}

dpuo_status dpuo_scatter_init(dpuo_group* group, const void* send, void* recv, uint64_t bytes,
                              uint32_t root, dpuo_request** request) {
  return post(Starts::many, group, request, &Describer::scatter, send, recv, bytes, root);
}

dpuo_status dpuo_iallreduce(dpuo_group* group, const void* send, void* recv, uint64_t count,
                            dpuo_datatype type, dpuo_op op, dpuo_request** request) {
  return post(Starts::once, group, request, &Describer::allreduce, send, recv, count, type, op);
}

dpuo_status dpuo_allreduce_init(dpuo_group* group, const void* send, void* recv, uint64_t count,
                                dpuo_datatype type, dpuo_op op, dpuo_request** request) {
  return post(Starts::many, group, request, &Describer::allreduce, send, recv, count, type, op);
}

dpuo_status dpuo_ireduce(dpuo_group* group, const void* send, void* recv, uint64_t count,
                         dpuo_datatype type, dpuo_op op, uint32_t root, dpuo_request** request) {
  return post(Starts::once, group, request, &Describer::reduce, send, recv, count, type, op, root);
}

dpuo_status dpuo_reduce_init(dpuo_group* group, const void* send, void* recv, uint64_t count,
                             dpuo_datatype type, dpuo_op op, uint32_t root,
                             dpuo_request** request) {
  return post(Starts::many, group, request, &Describer::reduce, send, recv, count, type, op, root);
}

dpuo_status dpuo_ireduce_scatter_block(dpuo_group* group, const void* send, void* recv,
                                       uint64_t count, dpuo_datatype type, dpuo_op op,
                                       dpuo_request** request) {
  return post(Starts::once, group, request, &Describer::reduce_scatter_block, send, recv, count,
              type, op);
}

dpuo_status dpuo_reduce_scatter_block_init(dpuo_group* group, const void* send, void* recv,
                                           uint64_t count, dpuo_datatype type, dpuo_op op,
                                           dpuo_request** request) {
  return post(Starts::many, group, request, &Describer::reduce_scatter_block, send, recv, count,
              type, op);
}
