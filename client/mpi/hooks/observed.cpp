// Hooks for calls that are never offloaded. They are installed only for advise and report.
#include "client/mpi/core/communicator.hpp"
#include "client/mpi/hooks/hooks.hpp"

namespace dpuo::mpi {
namespace {

uint64_t bytes_of(MPI_Count count, MPI_Datatype type) {
  MPI_Count size = 0;
  return count > 0 && PMPI_Type_size_x(type, &size) == MPI_SUCCESS ? count * size : 0;
}

template <auto kHost, class... Args>
int only_timed(Args... args) {
  Stopwatch::discard_call();
  return call_host<kHost>(args...);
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

void describe_access(MPI_Win window, int target, MPI_Count count, MPI_Datatype type) {
  if (active == nullptr || target == MPI_PROC_NULL) return;
  const uint64_t bytes = bytes_of(count, type);
  TimedCall::describe(
      {.size = bytes, .sent_by_route = is_on_other_host(window, target) ? bytes : 0});
}

// The numbers are places among the arguments. The target's count and type follow its displacement.
template <auto kHost, size_t kTarget, size_t kWindow, class... Args>
int one_sided(Args... args) {
  const int result = only_timed<kHost>(args...);
  const std::tuple all(args...);
  if (result == MPI_SUCCESS) {
    describe_access(std::get<kWindow>(all), std::get<kTarget>(all), std::get<kTarget + 2>(all),
                    std::get<kTarget + 3>(all));
  }
  return result;
}

// For one element, whose type comes before the target.
template <auto kHost, size_t kTarget, size_t kWindow, class... Args>
int atomic(Args... args) {
  const int result = only_timed<kHost>(args...);
  const std::tuple all(args...);
  if (result == MPI_SUCCESS)
    describe_access(std::get<kWindow>(all), std::get<kTarget>(all), 1, std::get<kTarget - 1>(all));
  return result;
}

}  // namespace

// The hook takes its arguments from the function's type.
#define DPUO_ACCESS(name, hook, target, window) \
  DPUO_HOOK(loader, name, *static_cast<decltype(&PMPI_##name)>(hook<&Host::name, target, window>))
#define DPUO_ONE_SIDED(name, with_request, target, window) \
  DPUO_ACCESS(name, one_sided, target, window);            \
  DPUO_ACCESS(name##_c, one_sided, target, window);        \
  DPUO_ACCESS(with_request, one_sided, target, window);    \
  DPUO_ACCESS(with_request##_c, one_sided, target, window)

void install_observed(const Loader& loader) {
  DPUO_HOOK(loader, Ibarrier, only_timed<&Host::Ibarrier, MPI_Comm, MPI_Request*>);
  DPUO_HOOK(loader, Scan, scan<&Host::Scan>);
  DPUO_HOOK(loader, Iscan, scan<&Host::Iscan, MPI_Request*>);
  DPUO_HOOK(loader, Exscan, scan<&Host::Exscan>);
  DPUO_HOOK(loader, Iexscan, scan<&Host::Iexscan, MPI_Request*>);
  DPUO_ONE_SIDED(Put, Rput, 3, 7);
  DPUO_ONE_SIDED(Get, Rget, 3, 7);
  DPUO_ONE_SIDED(Accumulate, Raccumulate, 3, 8);
  DPUO_ONE_SIDED(Get_accumulate, Rget_accumulate, 6, 11);
  DPUO_ACCESS(Fetch_and_op, atomic, 3, 6);
  DPUO_ACCESS(Compare_and_swap, atomic, 4, 6);
  DPUO_HOOK(loader, Win_fence, only_timed<&Host::Win_fence, int, MPI_Win>);
}

}  // namespace dpuo::mpi
