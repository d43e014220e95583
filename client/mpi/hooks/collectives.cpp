// Hooks for the collectives. One template serves all with the same arguments, in every form: `Tail`
// is nothing, a request, or an info and a request. `Count` is int or MPI_Count.
#include "client/mpi/collectives/collective.hpp"
#include "client/mpi/hooks/hooks.hpp"

namespace dpuo::mpi {
namespace {

FortranRequest* (*fortran_request)() = nullptr;

// The program's call, made on the host MPI with other buffers. A blocking one ignores `request`.
using HostCall = std::function<int(const Buffer& send, const Buffer& recv, MPI_Request* request)>;

int run_collective(Lock& lock, const Call& call, const Choice& choice, const HostCall& on_host) {
  Collective collective(call, choice);
  const bool has_host_part = collective.start();
  lock.unlock();
  if (has_host_part) {
    collective.host_part_posted(on_host(collective.call().send, collective.call().recv, nullptr),
                                MPI_REQUEST_NULL);
  }
  const int result = active->requests.wait_and_raise(collective, MPI_STATUS_IGNORE);
  lock.lock();
  return result;
}

int run_collective(Lock& /*lock*/, const Call& call, const Choice& choice, const HostCall& on_host,
                   MPI_Request* request) {
  SamplePtr sample = sample_of(choice);
  const auto collective = std::make_shared<Collective>(call, choice);
  if (collective->start()) {
    const int result = on_host(collective->call().send, collective->call().recv, request);
    collective->host_part_posted(result, *request);
  }
  active->requests.add({.activity = collective, .sample = std::move(sample)}, request);
  if (FortranRequest* slot = fortran_request()) {
    *slot = {true, PMPI_Request_c2f(*request)};
    *request = MPI_REQUEST_NULL;
  }
  return MPI_SUCCESS;
}

// The host MPI's request is the program's handle.
int run_collective(Lock& lock, const Call& call, const Choice& choice, const HostCall& on_host,
                   MPI_Info /*info*/, MPI_Request* request) {
  const auto collective = std::make_shared<Collective>(call, choice);
  lock.unlock();
  const int result = on_host(collective->call().send, collective->call().recv, request);
  lock.lock();
  if (result != MPI_SUCCESS) return result;
  active->requests.add_persistent(*request, [collective, choice](MPI_Request* handle) {
    Posted posted{.activity = collective,
                  .sample = choice.follows_table ? sample_of(choice) : nullptr};
    if (collective->start()) collective->host_part_posted(host.Start(handle), *handle);
    return posted;
  });
  return MPI_SUCCESS;
}

// For a call that the host MPI takes as it is. `request` is null if it blocks.
int pass_on(Lock& lock, const Call& call, const Choice& choice, MPI_Request* request,
            const auto& on_host) {
  SamplePtr sample = call.form == Form::non_blocking ? sample_of(choice) : nullptr;
  if (call.form == Form::blocking && choice.route != Route::slower) Stopwatch::discard_call();
  lock.unlock();
  const int result = on_host();
  lock.lock();
  // Other ranks may not have made it, or may wait for this one to try again. A truncated call has
  // run.
  if (choice.refusable_on != nullptr && result != MPI_SUCCESS &&
      class_of(result) != MPI_ERR_TRUNCATE) {
    choice.refusable_on->take_back_sequence(choice.sequence);
  }
  if (call.form != Form::persistent || result != MPI_SUCCESS) {
    active->counters.count(call.kind, call.form, choice.route);
  } else if (active->is_measured) {
    active->requests.add_persistent(*request,
                                    [kind = call.kind, route = choice.route](MPI_Request* handle) {
                                      active->counters.count(kind, Form::persistent, route);
                                      return Posted{host.Start(handle)};
                                    });
  }
  if (!sample || result != MPI_SUCCESS) return result;
  return active->requests.add({.request = *request, .sample = std::move(sample)}, request);
}

template <class Argument>
Argument with_request(Argument argument, [[maybe_unused]] MPI_Request* ours) {
  if constexpr (std::is_same_v<Argument, MPI_Request*>) {
    return ours;
  } else {
    return argument;
  }
}

// on_host(send, recv, tail...) makes the call on the host MPI.
template <class OnHost, class... Tail>
int dispatch(Call&& call, const OnHost& on_host, Tail... tail) {
  if (active == nullptr) return on_host(call.send, call.recv, tail...);
  constexpr std::array kFormByTail{Form::blocking, Form::non_blocking, Form::persistent};
  call.form = kFormByTail[sizeof...(tail)];
  MPI_Request* request = nullptr;
  if constexpr (sizeof...(tail) > 0) request = std::get<MPI_Request*>(std::tuple(tail...));
  const Buffer send = call.send;
  const Buffer recv = call.recv;
  call.datatypes = &active->datatypes;
  return guarded(call.comm, [&] {
    Lock lock(active->mutex);
    const bool blocks = call.form == Form::blocking;
    const Choice choice =
        blocks || request != nullptr ? choose_route(call) : Choice{Route::invalid};
    // Unless choose_route knew the communicator, and has told more.
    if (observer != nullptr) TimedCall::describe({choice.route});
    const auto with_buffers = [&](const Buffer& from, const Buffer& to,
                                  [[maybe_unused]] MPI_Request* ours) {
      return on_host(from, to, with_request(tail, ours)...);
    };
    const SamplePtr sample = blocks ? sample_of(choice) : nullptr;
    if (blocks) active->messages.tend();
    const int result =
        can_pass_on(call, choice)
            ? pass_on(lock, call, choice, request, [&] { return on_host(send, recv, tail...); })
            : run_collective(lock, call, choice, with_buffers, tail...);
    if (sample) sample->end();
    if (blocks) active->messages.settle_freed();
    lock.unlock();
    if (choice.synchronises && result == MPI_SUCCESS) review_routes(*choice.comm);
    return result;
  });
}

// Each of these gives a buffer's arguments, as the host MPI takes them.
template <class Count>
auto even(const Buffer& buffer) {
  return std::tuple(buffer.base, static_cast<Count>(buffer.count), buffer.type);
}

template <class Count>
using Offset = std::conditional_t<std::is_same_v<Count, int>, int, MPI_Aint>;

template <class Count>
auto uneven(const Buffer& buffer) {
  return std::tuple(buffer.base, buffer.counts.as<Count>(),
                    buffer.displacements.as<Offset<Count>>(), buffer.type);
}

template <class Count, class Displacement>
auto mixed(const Buffer& buffer) {
  return std::tuple(buffer.base, buffer.counts.as<Count>(), buffer.displacements.as<Displacement>(),
                    buffer.types);
}

// For the kinds whose arguments are those of two buffers, perhaps a root, and the communicator.
template <auto kHost, auto kSend, auto kRecv, class... Root>
auto two_buffers(MPI_Comm comm, Root... root) {
  return [=](const Buffer& from, const Buffer& to, auto... tail) {
    return std::apply([](auto... all) { return call_host<kHost>(all...); },
                      std::tuple_cat(kSend(from), kRecv(to), std::tuple(root..., comm, tail...)));
  };
}

template <auto kHost, Kind kKind, class Count, class... Tail>
int exchange(const void* send, Count send_count, MPI_Datatype send_type, void* recv,
             Count recv_count, MPI_Datatype recv_type, MPI_Comm comm, Tail... tail) {
  return dispatch({kKind, comm, {send, send_count, send_type}, {recv, recv_count, recv_type}},
                  two_buffers<kHost, even<Count>, even<Count>>(comm), tail...);
}

template <auto kHost, Kind kKind, class Count, class... Tail>
int rooted(const void* send, Count send_count, MPI_Datatype send_type, void* recv, Count recv_count,
           MPI_Datatype recv_type, int root, MPI_Comm comm, Tail... tail) {
  return dispatch({kKind, comm, {send, send_count, send_type}, {recv, recv_count, recv_type}, root},
                  two_buffers<kHost, even<Count>, even<Count>>(comm, root), tail...);
}

template <auto kHost, Kind kKind, class Count, class... Tail>
int alltoallv(const void* send, const Count* send_counts, const Offset<Count>* send_offsets,
              MPI_Datatype send_type, void* recv, const Count* recv_counts,
              const Offset<Count>* recv_offsets, MPI_Datatype recv_type, MPI_Comm comm,
              Tail... tail) {
  return dispatch({kKind,
                   comm,
                   {send, Numbers(send_counts), Numbers(send_offsets), send_type},
                   {recv, Numbers(recv_counts), Numbers(recv_offsets), recv_type}},
                  two_buffers<kHost, uneven<Count>, uneven<Count>>(comm), tail...);
}

template <Kind kKind, class Count>
using ByteOffset = std::conditional_t<kKind == Kind::alltoallw, Offset<Count>, MPI_Aint>;

template <auto kHost, Kind kKind, class Count, class... Tail>
int alltoallw(const void* send, const Count* send_counts,
              const ByteOffset<kKind, Count>* send_offsets, const MPI_Datatype* send_types,
              void* recv, const Count* recv_counts, const ByteOffset<kKind, Count>* recv_offsets,
              const MPI_Datatype* recv_types, MPI_Comm comm, Tail... tail) {
  constexpr auto kArguments = mixed<Count, ByteOffset<kKind, Count>>;
  return dispatch({kKind,
                   comm,
                   {send, Numbers(send_counts), Numbers(send_offsets), send_types},
                   {recv, Numbers(recv_counts), Numbers(recv_offsets), recv_types}},
                  two_buffers<kHost, kArguments, kArguments>(comm), tail...);
}

template <auto kHost, Kind kKind, class Count, class... Tail>
int allgatherv(const void* send, Count send_count, MPI_Datatype send_type, void* recv,
               const Count* counts, const Offset<Count>* offsets, MPI_Datatype recv_type,
               MPI_Comm comm, Tail... tail) {
  return dispatch({kKind,
                   comm,
                   {send, send_count, send_type},
                   {recv, Numbers(counts), Numbers(offsets), recv_type}},
                  two_buffers<kHost, even<Count>, uneven<Count>>(comm), tail...);
}

template <auto kHost, Kind kKind, class Count, class... Tail>
int gatherv(const void* send, Count send_count, MPI_Datatype send_type, void* recv,
            const Count* counts, const Offset<Count>* offsets, MPI_Datatype recv_type, int root,
            MPI_Comm comm, Tail... tail) {
  return dispatch({kKind,
                   comm,
                   {send, send_count, send_type},
                   {recv, Numbers(counts), Numbers(offsets), recv_type},
                   root},
                  two_buffers<kHost, even<Count>, uneven<Count>>(comm, root), tail...);
}

template <auto kHost, Kind kKind, class Count, class... Tail>
int scatterv(const void* send, const Count* counts, const Offset<Count>* offsets,
             MPI_Datatype send_type, void* recv, Count recv_count, MPI_Datatype recv_type, int root,
             MPI_Comm comm, Tail... tail) {
  return dispatch({kKind,
                   comm,
                   {send, Numbers(counts), Numbers(offsets), send_type},
                   {recv, recv_count, recv_type},
                   root},
                  two_buffers<kHost, uneven<Count>, even<Count>>(comm, root), tail...);
}

template <auto kHost, Kind kKind, class Count, class... Tail>
int bcast(void* buffer, Count count, MPI_Datatype type, int root, MPI_Comm comm, Tail... tail) {
  return dispatch(
      {kKind, comm, {buffer, count, type}, {buffer, count, type}, root},
      [&](const Buffer& from, const Buffer& to, auto... rest) {
        return call_host<kHost>((from.is_used ? from : to).base, count, type, root, comm, rest...);
      },
      tail...);
}

template <auto kHost, Kind kKind, class Count, class... Tail>
int combine(const void* send, void* recv, Count count, MPI_Datatype type, MPI_Op op, MPI_Comm comm,
            Tail... tail) {
  return dispatch(
      {kKind, comm, {send, count, type}, {recv, count, type}, 0, op},
      [&](const Buffer& from, const Buffer& to, auto... rest) {
        return call_host<kHost>(from.base, to.base, count, type, op, comm, rest...);
      },
      tail...);
}

template <auto kHost, Kind kKind, class Count, class... Tail>
int reduce(const void* send, void* recv, Count count, MPI_Datatype type, MPI_Op op, int root,
           MPI_Comm comm, Tail... tail) {
  return dispatch(
      {kKind, comm, {send, count, type}, {recv, count, type}, root, op},
      [&](const Buffer& from, const Buffer& to, auto... rest) {
        return call_host<kHost>(from.base, to.base, count, type, op, root, comm, rest...);
      },
      tail...);
}

template <auto kHost, Kind kKind, class Count, class... Tail>
int reduce_scatter(const void* send, void* recv, const Count* counts, MPI_Datatype type, MPI_Op op,
                   MPI_Comm comm, Tail... tail) {
  return dispatch(
      {kKind, comm, {send, Numbers(counts), Numbers(), type}, {recv, 0, type}, 0, op},
      [&](const Buffer& from, const Buffer& to, auto... rest) {
        return call_host<kHost>(from.base, to.base, counts, type, op, comm, rest...);
      },
      tail...);
}

int barrier(MPI_Comm comm) {
  if (active == nullptr) return host.Barrier(comm);
  Stopwatch::discard_call();
  return guarded(comm, [&] {
    Lock lock(active->mutex);
    active->messages.tend();
    lock.unlock();
    const int result = host.Barrier(comm);
    if (result != MPI_SUCCESS) return result;
    if (Communicator* known = Communicator::find(comm)) review_routes(*known);
    lock.lock();
    active->messages.settle_freed();
    return result;
  });
}

}  // namespace

#define DPUO_FORM(name, kind, hook, ...)                                                  \
  DPUO_HOOK(loader, name, hook<&Host::name, Kind::kind, int __VA_OPT__(, ) __VA_ARGS__>); \
  DPUO_HOOK(loader, name##_c,                                                             \
            hook<&Host::name##_c, Kind::kind, MPI_Count __VA_OPT__(, ) __VA_ARGS__>)
#define DPUO_COLLECTIVE(name, kind, hook)       \
  DPUO_FORM(name, kind, hook);                  \
  DPUO_FORM(I##kind, kind, hook, MPI_Request*); \
  DPUO_FORM(name##_init, kind, hook, MPI_Info, MPI_Request*)

void install_collectives(const Loader& loader) {
  fortran_request = loader.fortran_request;
  DPUO_HOOK(loader, Barrier, barrier);
  DPUO_COLLECTIVE(Alltoall, alltoall, exchange);
  DPUO_COLLECTIVE(Alltoallv, alltoallv, alltoallv);
  DPUO_COLLECTIVE(Alltoallw, alltoallw, alltoallw);
  DPUO_COLLECTIVE(Allgather, allgather, exchange);
  DPUO_COLLECTIVE(Allgatherv, allgatherv, allgatherv);
  DPUO_COLLECTIVE(Bcast, bcast, bcast);
  DPUO_COLLECTIVE(Gather, gather, rooted);
  DPUO_COLLECTIVE(Gatherv, gatherv, gatherv);
  DPUO_COLLECTIVE(Scatter, scatter, rooted);
  DPUO_COLLECTIVE(Scatterv, scatterv, scatterv);
  DPUO_COLLECTIVE(Allreduce, allreduce, combine);
  DPUO_COLLECTIVE(Reduce, reduce, reduce);
  DPUO_COLLECTIVE(Reduce_scatter_block, reduce_scatter_block, combine);
  DPUO_COLLECTIVE(Reduce_scatter, reduce_scatter, reduce_scatter);
  DPUO_COLLECTIVE(Neighbor_allgather, neighbor_allgather, exchange);
  DPUO_COLLECTIVE(Neighbor_allgatherv, neighbor_allgatherv, allgatherv);
  DPUO_COLLECTIVE(Neighbor_alltoall, neighbor_alltoall, exchange);
  DPUO_COLLECTIVE(Neighbor_alltoallv, neighbor_alltoallv, alltoallv);
  DPUO_COLLECTIVE(Neighbor_alltoallw, neighbor_alltoallw, alltoallw);
}

}  // namespace dpuo::mpi
