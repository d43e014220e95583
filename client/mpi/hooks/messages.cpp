// Hooks for sends and receives. A small one is counted and passed on as the program made it.
#include "client/mpi/requests/messages.hpp"

#include "client/mpi/hooks/arguments.hpp"
#include "client/mpi/hooks/hooks.hpp"
#include "client/mpi/requests/completion.hpp"
#include "client/mpi/requests/errors.hpp"

namespace dpuo::mpi {
namespace {

// Nothing if the call does not concern us.
std::optional<Transfer> describe_send(Communicator* comm, const void* buffer, int64_t count,
                                      MPI_Datatype type, int peer, int tag, SendMode mode) {
  const std::optional<Envelope> envelope = comm ? destination_of(*comm, peer, tag) : std::nullopt;
  std::optional<Transfer> send;
  if (envelope) send.emplace(*comm, buffer, count, type, *envelope);
  if (send && observer != nullptr) describe_traffic(*send, mode);
  return send;
}

std::optional<Transfer> describe_receive(Communicator* comm, void* buffer, int64_t count,
                                         MPI_Datatype type, int source, int tag) {
  const std::optional<Envelope> pattern = comm ? pattern_of(*comm, source, tag) : std::nullopt;
  std::optional<Transfer> receive;
  if (pattern) receive.emplace(*comm, buffer, count, type, *pattern);
  if (receive && observer != nullptr) describe_traffic(*receive);
  return receive;
}

void count_send(const Transfer& send, Form form, Route route) {
  if (route != Route::same_node && send.comm->runtime.offloads_messages())
    send.comm->sent.count(send.envelope);
  send.comm->runtime.report.count(Kind::send, form, route);
}

// Whether the host MPI's own blocking receive can take it: a marker in its buffer can be read, and
// will be overwritten.
bool can_receive_in_place(const Transfer& receive) {
  return !needs_receiver(receive) ||
         (receive.type->dense && !receive.comm->inbox.holds_any() && !receive.needs_mirror() &&
          receive.comm->runtime.landings.may_expose(receive.run()));
}

// After the host MPI's blocking receive.
int finish_receive(const Transfer& receive, int result, MPI_Status& status, MPI_Status* given) {
  if (result != MPI_SUCCESS && class_of(result) != MPI_ERR_TRUNCATE) return result;
  Communicator& comm = *receive.comm;
  int error = MPI_SUCCESS;
  if (may_be_marker(comm, receive.envelope.peer)) {
    comm.inbox.counts.taken(envelope_of(status));
    if (result == MPI_SUCCESS) error = fetch_if_marker(receive, Form::blocking, status);
  }
  copy_status(status, given);
  return error == MPI_SUCCESS ? result : raise(comm.handle(), error);
}

template <auto kHost, SendMode kMode, class Count>
int send_blocking(const void* buffer, Count count, MPI_Datatype type, int peer, int tag,
                  MPI_Comm comm) {
  const auto on_host = [&] { return call_host<kHost>(buffer, count, type, peer, tag, comm); };
  return guarded(comm, [&] {
    const auto send =
        describe_send(Communicator::find(comm), buffer, count, type, peer, tag, kMode);
    if (!send) return on_host();
    const Route route = route_of(*send, kMode);
    if (route == Route::invalid || (route != Route::dpu && !send->needs_mirror() &&
                                    (route == Route::same_node || may_block(*active)))) {
      const int result = on_host();
      if (result == MPI_SUCCESS) count_send(*send, Form::blocking, route);
      return result;
    }
    MPI_Request request = MPI_REQUEST_NULL;
    const int result = post_send(*send, kMode, Form::blocking, &request);
    return result != MPI_SUCCESS ? result : wait_one(active->requests, &request, MPI_STATUS_IGNORE);
  });
}

template <auto kHost, SendMode kMode, class Count>
int send_non_blocking(const void* buffer, Count count, MPI_Datatype type, int peer, int tag,
                      MPI_Comm comm, MPI_Request* request) {
  const auto on_host = [&] {
    return call_host<kHost>(buffer, count, type, peer, tag, comm, request);
  };
  return guarded(comm, [&] {
    const auto send =
        describe_send(Communicator::find(comm), buffer, count, type, peer, tag, kMode);
    if (!send || request == nullptr) return on_host();
    const Route route = route_of(*send, kMode);
    if (route == Route::dpu || send->needs_mirror()) {
      return post_send(*send, kMode, Form::non_blocking, request);
    }
    const std::lock_guard lock(send->comm->mutex);
    const int result = on_host();
    if (result == MPI_SUCCESS) count_send(*send, Form::non_blocking, route);
    return result;
  });
}

template <auto kHost, SendMode kMode, class Count>
int send_init(const void* buffer, Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request* request) {
  const int result = call_host<kHost>(buffer, count, type, peer, tag, comm, request);
  if (result != MPI_SUCCESS) return result;
  return guarded(comm, [&] {
    const auto send =
        describe_send(Communicator::find(comm), buffer, count, type, peer, tag, kMode);
    if (send) adopt_send(*request, *send, kMode);
    return MPI_SUCCESS;
  });
}

template <auto kHost, class Count>
int receive_blocking(void* buffer, Count count, MPI_Datatype type, int source, int tag,
                     MPI_Comm comm, MPI_Status* status) {
  const auto on_host = [&](MPI_Status* into) {
    return call_host<kHost>(buffer, count, type, source, tag, comm, into);
  };
  return guarded(comm, [&] {
    const auto receive =
        describe_receive(Communicator::find(comm), buffer, count, type, source, tag);
    if (!receive || (status == nullptr && MPI_STATUS_IGNORE != nullptr)) return on_host(status);
    if (receive->type == nullptr || (may_block(*active) && can_receive_in_place(*receive))) {
      MPI_Status own{};
      const int result = on_host(&own);
      return finish_receive(*receive, result, own, status);
    }
    MPI_Request request = MPI_REQUEST_NULL;
    const int result = post_receive(*receive, Form::blocking, &request);
    return result != MPI_SUCCESS ? result : wait_one(active->requests, &request, status);
  });
}

template <auto kHost, class Count>
int receive_non_blocking(void* buffer, Count count, MPI_Datatype type, int source, int tag,
                         MPI_Comm comm, MPI_Request* request) {
  const auto on_host = [&] {
    return call_host<kHost>(buffer, count, type, source, tag, comm, request);
  };
  return guarded(comm, [&] {
    const auto receive =
        describe_receive(Communicator::find(comm), buffer, count, type, source, tag);
    if (!receive || request == nullptr) return on_host();
    const std::lock_guard lock(receive->comm->mutex);
    if (needs_receiver(*receive)) return post_receive(*receive, Form::non_blocking, request);
    const int result = on_host();
    if (result == MPI_SUCCESS && may_be_marker(*receive->comm, receive->envelope.peer)) {
      active->requests.add_watch(*request, watch_of(*receive));
    }
    return result;
  });
}

template <auto kHost, class Count>
int receive_init(void* buffer, Count count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
                 MPI_Request* request) {
  const int result = call_host<kHost>(buffer, count, type, source, tag, comm, request);
  if (result != MPI_SUCCESS) return result;
  return guarded(comm, [&] {
    const auto receive =
        describe_receive(Communicator::find(comm), buffer, count, type, source, tag);
    if (receive) adopt_receive(*request, *receive);
    return MPI_SUCCESS;
  });
}

// The two halves of MPI_Sendrecv and its relatives.
struct Halves {
  Halves(MPI_Comm handle, const void* from, int64_t send_count, MPI_Datatype send_type, int peer,
         int send_tag, void* to, int64_t recv_count, MPI_Datatype recv_type, int source,
         int recv_tag)
      : comm(Communicator::find(handle)),
        send(describe_send(comm, from, send_count, send_type, peer, send_tag, SendMode::standard)),
        receive(describe_receive(comm, to, recv_count, recv_type, source, recv_tag)),
        route(send ? route_of(*send, SendMode::standard) : Route::same_node),
        valid((send ? send->type != nullptr : peer == MPI_PROC_NULL) &&
              (receive ? receive->type != nullptr : source == MPI_PROC_NULL)) {}

  [[nodiscard]] bool send_is_plain() const {
    return route != Route::dpu && !(send && send->needs_mirror());
  }

  Communicator* comm;
  std::optional<Transfer> send;
  std::optional<Transfer> receive;
  Route route;
  bool valid;
};

int run_exchange(const Halves& halves, bool replaces, MPI_Status* status, const auto& on_host) {
  if (halves.comm == nullptr || !halves.valid || (!halves.send && !halves.receive)) {
    return on_host(status);
  }
  if (!may_block(*active) || !halves.send_is_plain() ||
      (halves.receive && !can_receive_in_place(*halves.receive))) {
    return active->requests.wait_and_raise(
        *start_exchange(*halves.comm, halves.send, halves.receive, replaces, Form::blocking),
        status);
  }
  MPI_Status own{};
  const int result = on_host(halves.receive ? &own : status);
  if (halves.send && (result == MPI_SUCCESS || class_of(result) == MPI_ERR_TRUNCATE)) {
    count_send(*halves.send, Form::blocking, halves.route);
  }
  return halves.receive ? finish_receive(*halves.receive, result, own, status) : result;
}

// Always as two requests, since MPICH's own does not tell what it has received.
int run_exchange(const Halves& halves, bool replaces, MPI_Request* request, const auto& on_host) {
  if (halves.comm == nullptr || !halves.valid || request == nullptr || !active->offloads_messages())
    return on_host(request);
  *request = active->requests.add(
      start_exchange(*halves.comm, halves.send, halves.receive, replaces, Form::non_blocking));
  return MPI_SUCCESS;
}

// `Result` is a status, or a request for the non-blocking form.
template <auto kHost, class Count, class Result>
int send_and_receive(const void* from, Count send_count, MPI_Datatype send_type, int peer,
                     int send_tag, void* to, Count recv_count, MPI_Datatype recv_type, int source,
                     int recv_tag, MPI_Comm comm, Result* result) {
  return guarded(comm, [&] {
    const Halves halves(comm, from, send_count, send_type, peer, send_tag, to, recv_count,
                        recv_type, source, recv_tag);
    return run_exchange(halves, false, result, [&](Result* into) {
      return call_host<kHost>(from, send_count, send_type, peer, send_tag, to, recv_count,
                              recv_type, source, recv_tag, comm, into);
    });
  });
}

template <auto kHost, class Count, class Result>
int send_and_replace(void* buffer, Count count, MPI_Datatype type, int peer, int send_tag,
                     int source, int recv_tag, MPI_Comm comm, Result* result) {
  return guarded(comm, [&] {
    const Halves halves(comm, buffer, count, type, peer, send_tag, buffer, count, type, source,
                        recv_tag);
    return run_exchange(halves, true, result, [&](Result* into) {
      return call_host<kHost>(buffer, count, type, peer, send_tag, source, recv_tag, comm, into);
    });
  });
}

}  // namespace

#define DPUO_SEND(name, hook, mode)                                \
  DPUO_HOOK(loader, name, hook<&Host::name, SendMode::mode, int>); \
  DPUO_HOOK(loader, name##_c, hook<&Host::name##_c, SendMode::mode, MPI_Count>)
#define DPUO_SENDS(blocking, non_blocking, mode)    \
  DPUO_SEND(blocking, send_blocking, mode);         \
  DPUO_SEND(non_blocking, send_non_blocking, mode); \
  DPUO_SEND(blocking##_init, send_init, mode)

void install_messages(const Loader& loader) {
  DPUO_SENDS(Send, Isend, standard);
  DPUO_SENDS(Ssend, Issend, synchronous);
  DPUO_SENDS(Bsend, Ibsend, buffered);
  DPUO_SENDS(Rsend, Irsend, ready);
  DPUO_BOTH_COUNTS(Recv, receive_blocking);
  DPUO_BOTH_COUNTS(Irecv, receive_non_blocking);
  DPUO_BOTH_COUNTS(Recv_init, receive_init);
  DPUO_BOTH_COUNTS(Sendrecv, send_and_receive, MPI_Status);
  DPUO_BOTH_COUNTS(Isendrecv, send_and_receive, MPI_Request);
  DPUO_BOTH_COUNTS(Sendrecv_replace, send_and_replace, MPI_Status);
  DPUO_BOTH_COUNTS(Isendrecv_replace, send_and_replace, MPI_Request);
}

}  // namespace dpuo::mpi
