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

// Null if the call has failed, or we cannot place the communicator's ranks.
Communicator* placed_communicator(int result, MPI_Comm handle) {
  if (result != MPI_SUCCESS) return nullptr;
  Communicator* comm = Communicator::find(handle);
  if (comm == nullptr && handle != MPI_COMM_SELF)
    TimedCall::describe({Route::unknown_communicator});
  return comm;
}

// A rank's input is for the ranks after it.
template <auto kHost, class Count, class... Tail>
int scan(const void* send, void* recv, Count count, MPI_Datatype type, MPI_Op op, MPI_Comm handle,
         Tail... tail) {
  const int result = only_timed<kHost>(send, recv, count, type, op, handle, tail...);
  Communicator* comm = placed_communicator(result, handle);
  if (comm == nullptr) return result;
  const std::lock_guard lock(active->mutex);
  Traffic traffic{.size = bytes_of(count, type)};
  for (int peer = comm->rank() + 1; peer < comm->size(); ++peer) {
    if (comm->is_on_other_host(peer)) traffic.sent_by_route += traffic.size;
  }
  TimedCall::describe(traffic);
  return result;
}

int send_in_partitions(const void* buffer, int partitions, MPI_Count count, MPI_Datatype type,
                       int peer, int tag, MPI_Comm handle, MPI_Info info, MPI_Request* request) {
  const int result = only_timed<&Host::Psend_init>(buffer, partitions, count, type, peer, tag,
                                                   handle, info, request);
  Communicator* comm = placed_communicator(result, handle);
  if (comm == nullptr || !comm->has(peer)) return result;
  const std::lock_guard lock(active->mutex);
  const uint64_t bytes = partitions * bytes_of(count, type);
  TimedCall::describe({.size = bytes, .sent_by_route = comm->is_on_other_host(peer) ? bytes : 0});
  return result;
}

// The world ranks of windows' members, since asking takes longer than a small transfer.
constexpr size_t kMaxKnownTargets = size_t{1} << 16;
auto& known_targets = *new std::map<std::pair<MPI_Win, int>, int>;

// MPI_UNDEFINED for a rank of another world.
int world_rank_of(MPI_Win window, int target) {
  const std::lock_guard lock(active->mutex);
  if (known_targets.size() == kMaxKnownTargets) known_targets.clear();
  const auto [entry, is_new] = known_targets.try_emplace({window, target}, MPI_UNDEFINED);
  if (!is_new) return entry->second;
  MPI_Group members = MPI_GROUP_NULL;
  MPI_Group everyone = MPI_GROUP_NULL;
  PMPI_Win_get_group(window, &members);
  PMPI_Comm_group(MPI_COMM_WORLD, &everyone);
  PMPI_Group_translate_ranks(members, 1, &target, everyone, &entry->second);
  PMPI_Group_free(&members);
  PMPI_Group_free(&everyone);
  return entry->second;
}

// A later window may get the same handle.
int free_window(MPI_Win* window) {
  if (active != nullptr) {
    const std::lock_guard lock(active->mutex);
    known_targets.clear();
  }
  return only_timed<&Host::Win_free>(window);
}

void describe_access(MPI_Win window, int target, MPI_Count count, MPI_Datatype type) {
  if (active == nullptr || target == MPI_PROC_NULL) return;
  const uint64_t bytes = bytes_of(count, type);
  const int world_rank = world_rank_of(window, target);
  if (world_rank < 0) return TimedCall::describe({Route::unknown_communicator, bytes});
  TimedCall::describe(
      {.size = bytes, .sent_by_route = active->is_on_other_host(world_rank) ? bytes : 0});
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
#define DPUO_ONLY_TIMED(name, ...) \
  DPUO_HOOK(loader, name, *static_cast<decltype(&PMPI_##name)>(only_timed<&Host::name>));
#define DPUO_SCAN(name, non_blocking)                 \
  DPUO_BOTH_COUNTS(name, scan);                       \
  DPUO_BOTH_COUNTS(non_blocking, scan, MPI_Request*); \
  DPUO_BOTH_COUNTS(name##_init, scan, MPI_Info, MPI_Request*)

void install_observed(const Loader& loader) {
  DPUO_ONLY_TIMED(Ibarrier)
  DPUO_SCAN(Scan, Iscan);
  DPUO_SCAN(Exscan, Iexscan);
  DPUO_HOOK(loader, Psend_init, send_in_partitions);
  DPUO_ONLY_TIMED(Precv_init)
  // Only so that the report can tell that it has left MPI-IO out.
  DPUO_HOOK(loader, File_open,
            only_timed<&Host::File_open, MPI_Comm, const char*, int, MPI_Info, void*>);
  DPUO_ONE_SIDED(Put, Rput, 3, 7);
  DPUO_ONE_SIDED(Get, Rget, 3, 7);
  DPUO_ONE_SIDED(Accumulate, Raccumulate, 3, 8);
  DPUO_ONE_SIDED(Get_accumulate, Rget_accumulate, 6, 11);
  DPUO_ACCESS(Fetch_and_op, atomic, 3, 6);
  DPUO_ACCESS(Compare_and_swap, atomic, 4, 6);
  DPUO_HOOK(loader, Win_free, free_window);
  DPUO_MPI_WINDOW_CALLS(DPUO_ONLY_TIMED)
}

}  // namespace dpuo::mpi
