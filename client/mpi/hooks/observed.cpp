// Hooks for calls that are never offloaded. They are installed only for advise and report.
#include "client/mpi/hooks/hooks.hpp"
#include "client/mpi/policy/communicator.hpp"

namespace dpuo::mpi {
namespace {

uint64_t bytes_of(int count, MPI_Datatype type) {
  MPI_Count size = 0;
  return count > 0 && PMPI_Type_size_x(type, &size) == MPI_SUCCESS ? count * size : 0;
}

template <auto kHost, class... Args>
int only_timed(Args... args) {
  TimedCall::mark_as_bystander();
  return (host.*kHost)(args...);
}

// A rank's input is for the ranks after it.
template <auto kHost, class... Tail>
int scan(const void* send, void* recv, int count, MPI_Datatype type, MPI_Op op, MPI_Comm handle,
         Tail... tail) {
  const int result = only_timed<kHost>(send, recv, count, type, op, handle, tail...);
  Communicator* comm = result == MPI_SUCCESS ? Communicator::find(handle) : nullptr;
  if (comm == nullptr) return result;
  Traffic traffic{.size = bytes_of(count, type)};
  for (int peer = comm->rank() + 1; peer < comm->size(); ++peer) {
    if (comm->is_on_other_host(peer)) traffic.sent_by_route += traffic.size;
  }
  TimedCall::describe(traffic);
  return result;
}

bool is_on_other_host(MPI_Win window, int target) {
  MPI_Group members = MPI_GROUP_NULL;
  MPI_Group everyone = MPI_GROUP_NULL;
  int world_rank = MPI_UNDEFINED;
  PMPI_Win_get_group(window, &members);
  PMPI_Comm_group(MPI_COMM_WORLD, &everyone);
  PMPI_Group_translate_ranks(members, 1, &target, everyone, &world_rank);
  PMPI_Group_free(&members);
  PMPI_Group_free(&everyone);
  return world_rank >= 0 && active->is_on_other_host(world_rank);
}

// `Tail` ends with the window.
template <auto kHost, class Address, class... Tail>
int one_sided(Address origin, int count, MPI_Datatype type, int target, MPI_Aint displacement,
              int target_count, MPI_Datatype target_type, Tail... tail) {
  const int result = only_timed<kHost>(origin, count, type, target, displacement, target_count,
                                       target_type, tail...);
  if (result != MPI_SUCCESS || active == nullptr || target == MPI_PROC_NULL) return result;
  const uint64_t bytes = bytes_of(count, type);
  const bool crosses = is_on_other_host(std::get<sizeof...(Tail) - 1>(std::tuple(tail...)), target);
  TimedCall::describe({.size = bytes, .sent_by_route = crosses ? bytes : 0});
  return result;
}

}  // namespace

void install_observed(const Loader& loader) {
  DPUO_HOOK(loader, Ibarrier, only_timed<&Host::Ibarrier, MPI_Comm, MPI_Request*>);
  DPUO_HOOK(loader, Scan, scan<&Host::Scan>);
  DPUO_HOOK(loader, Iscan, scan<&Host::Iscan, MPI_Request*>);
  DPUO_HOOK(loader, Exscan, scan<&Host::Exscan>);
  DPUO_HOOK(loader, Iexscan, scan<&Host::Iexscan, MPI_Request*>);
  DPUO_HOOK(loader, Put, one_sided<&Host::Put, const void*, MPI_Win>);
  DPUO_HOOK(loader, Get, one_sided<&Host::Get, void*, MPI_Win>);
  DPUO_HOOK(loader, Accumulate, one_sided<&Host::Accumulate, const void*, MPI_Op, MPI_Win>);
  DPUO_HOOK(loader, Win_fence, only_timed<&Host::Win_fence, int, MPI_Win>);
}

}  // namespace dpuo::mpi
