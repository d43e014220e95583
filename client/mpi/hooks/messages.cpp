// Hooks for sends and receives. The host MPI gets each receive, and each send that is not for the
// DPU, as the program made it.
#include "client/mpi/hooks/arguments.hpp"
#include "client/mpi/hooks/hooks.hpp"

namespace dpuo::mpi {
namespace {

// These two give nothing if the call does not concern us.
std::optional<Transfer> describe_send(Communicator& comm, const void* buffer, int64_t count,
                                      MPI_Datatype type, int peer, int tag, SendMode mode) {
  const std::optional<Envelope> envelope = destination_of(comm, peer, tag);
  if (!envelope) return std::nullopt;
  std::optional<Transfer> send(std::in_place, comm, active->datatypes, buffer, count, type,
                               *envelope);
  if (observer != nullptr) {
    const bool crosses = comm.is_on_other_host(peer);
    TimedCall::describe(
        {Messages::route_of(*send, mode), send->bytes, crosses, crosses ? send->bytes : 0});
  }
  return send;
}

std::optional<Transfer> describe_receive(Communicator& comm, void* buffer, int64_t count,
                                         MPI_Datatype type, int source, int tag) {
  const std::optional<Envelope> pattern = pattern_of(comm, source, tag);
  if (!pattern) return std::nullopt;
  std::optional<Transfer> receive(std::in_place, comm, active->datatypes, buffer, count, type,
                                  *pattern);
  if (observer != nullptr) {
    // Its route is that of a message that fills its buffer.
    const bool crosses =
        source == MPI_ANY_SOURCE ? active->hosts > 1 : comm.is_on_other_host(source);
    TimedCall::describe({route_send(active->rules, SendMode::standard, receive->bytes, crosses),
                         receive->bytes, crosses});
  }
  return receive;
}

// Calls ours(communicator, lock) if we know the communicator, and else on_host().
int with_communicator(MPI_Comm handle, const auto& on_host, const auto& ours) {
  Communicator* comm = Communicator::find(handle);
  if (comm == nullptr) {
    if (observer != nullptr && handle != MPI_COMM_SELF)
      TimedCall::describe({Route::unknown_communicator});
    return on_host();
  }
  return guarded(handle, [&] {
    Lock lock(active->mutex);
    return ours(*comm, lock);
  });
}

// Makes a call that may wait for another rank.
int unlocked(Lock& lock, const auto& call) {
  lock.unlock();
  const int result = call();
  lock.lock();
  return result;
}

// For what a blocking call has posted.
int wait_for(Lock& lock, Posted posted, MPI_Status* status) {
  if (posted.result != MPI_SUCCESS) return posted.result;
  const int result = unlocked(lock, [&] {
    return posted.activity ? active->requests.wait_and_raise(*posted.activity, status)
                           : host.Wait(&posted.request, status);
  });
  if (posted.sample) posted.sample->end();
  active->messages.settle_freed();
  return result;
}

// After the host MPI's own blocking receive.
int finish_receive(Lock& lock, const Transfer& receive, int result, const MPI_Status& own,
                   MPI_Status* status) {
  if (ActivityPtr rest = active->messages.received(receive, result, own)) {
    return wait_for(lock, {.activity = std::move(rest)}, status);
  }
  copy_status(own, status);
  active->messages.settle_freed();
  return result;
}

template <auto kHost, SendMode kMode, class Count>
int send_blocking(const void* buffer, Count count, MPI_Datatype type, int peer, int tag,
                  MPI_Comm handle) {
  const auto on_host = [&] { return call_host<kHost>(buffer, count, type, peer, tag, handle); };
  return with_communicator(handle, on_host, [&](Communicator& comm, Lock& lock) {
    const auto send = describe_send(comm, buffer, count, type, peer, tag, kMode);
    if (!send) return unlocked(lock, on_host);
    Messages& messages = active->messages;
    Messages::Choice choice = messages.choose(*send, kMode, Form::blocking);
    const bool is_plain = choice.route != Route::dpu && !send->needs_staging();
    if (is_plain &&
        (may_block(comm) || choice.route == Route::same_node || choice.route == Route::invalid)) {
      const int result = messages.pass_on(*send, Form::blocking, choice.route,
                                          [&] { return unlocked(lock, on_host); });
      if (choice.sample) choice.sample->end();
      return result;
    }
    const auto post = [&](MPI_Request* request) { return post_send(*send, kMode, request); };
    return wait_for(lock, messages.send(*send, kMode, Form::blocking, std::move(choice), post),
                    MPI_STATUS_IGNORE);
  });
}

template <auto kHost, SendMode kMode, class Count>
int send_non_blocking(const void* buffer, Count count, MPI_Datatype type, int peer, int tag,
                      MPI_Comm handle, MPI_Request* request) {
  const auto post = [&](MPI_Request* into) {
    return call_host<kHost>(buffer, count, type, peer, tag, handle, into);
  };
  const auto on_host = [&] { return post(request); };
  return with_communicator(handle, on_host, [&](Communicator& comm, Lock& /*lock*/) {
    const auto send = describe_send(comm, buffer, count, type, peer, tag, kMode);
    if (!send || request == nullptr) return on_host();
    Messages& messages = active->messages;
    return active->requests.add(
        messages.send(*send, kMode, Form::non_blocking,
                      messages.choose(*send, kMode, Form::non_blocking), std::cref(post)),
        request);
  });
}

Messages::Post starting(MPI_Request* persistent) {
  return [persistent](MPI_Request* started) {
    const int result = host.Start(persistent);
    *started = *persistent;
    return result;
  };
}

// A request for markers. It is made at once, since the communicator may be freed before a start.
std::shared_ptr<MPI_Request> make_persistent_marker(const Transfer& send) {
  const auto marker = std::make_shared<MPI_Request>(MPI_REQUEST_NULL);
  check(host.Send_init(nullptr, 0, MPI_BYTE, send.envelope.peer, send.envelope.tag,
                       send.comm->handle(), marker.get()),
        "MPI_Send_init");
  return {marker.get(), [marker](MPI_Request* request) { host.Request_free(request); }};
}

template <auto kHost, SendMode kMode, class Count>
int send_init(const void* buffer, Count count, MPI_Datatype type, int peer, int tag,
              MPI_Comm handle, MPI_Request* request) {
  const int result = call_host<kHost>(buffer, count, type, peer, tag, handle, request);
  if (result != MPI_SUCCESS) return result;
  return with_communicator(
      handle, [] { return MPI_SUCCESS; },
      [&](Communicator& comm, Lock& /*lock*/) {
        const auto send = describe_send(comm, buffer, count, type, peer, tag, kMode);
        if (!send) return MPI_SUCCESS;
        const auto marker = Messages::route_of(*send, kMode) == Route::dpu
                                ? make_persistent_marker(*send)
                                : nullptr;
        active->requests.add_persistent(*request, [kept = send->kept(), marker](MPI_Request* own) {
          Messages& messages = active->messages;
          return messages.send(kept, kMode, Form::persistent,
                               messages.choose(kept, kMode, Form::persistent), starting(own),
                               starting(marker.get()));
        });
        return MPI_SUCCESS;
      });
}

template <auto kHost, class Count>
int receive_blocking(void* buffer, Count count, MPI_Datatype type, int source, int tag,
                     MPI_Comm handle, MPI_Status* status) {
  const auto into = [&](MPI_Status* own) {
    return call_host<kHost>(buffer, count, type, source, tag, handle, own);
  };
  const auto on_host = [&] { return into(status); };
  return with_communicator(handle, on_host, [&](Communicator& comm, Lock& lock) {
    const auto receive = describe_receive(comm, buffer, count, type, source, tag);
    if (!receive || (status == nullptr && MPI_STATUS_IGNORE != nullptr))
      return unlocked(lock, on_host);
    if (receive->type == nullptr || (may_block(comm) && !receive->needs_staging())) {
      active->messages.tend();
      MPI_Status own{};
      const int result = unlocked(lock, [&] { return into(&own); });
      return finish_receive(lock, *receive, result, own, status);
    }
    const auto post = [&](MPI_Request* request) { return post_receive(*receive, request); };
    return wait_for(lock, active->messages.receive(*receive, Form::blocking, post), status);
  });
}

template <auto kHost, class Count>
int receive_non_blocking(void* buffer, Count count, MPI_Datatype type, int source, int tag,
                         MPI_Comm handle, MPI_Request* request) {
  const auto post = [&](MPI_Request* into) {
    return call_host<kHost>(buffer, count, type, source, tag, handle, into);
  };
  const auto on_host = [&] { return post(request); };
  return with_communicator(handle, on_host, [&](Communicator& comm, Lock& /*lock*/) {
    const auto receive = describe_receive(comm, buffer, count, type, source, tag);
    if (!receive || request == nullptr) return on_host();
    return active->requests.add(
        active->messages.receive(*receive, Form::non_blocking, std::cref(post)), request);
  });
}

template <auto kHost, class Count>
int receive_init(void* buffer, Count count, MPI_Datatype type, int source, int tag, MPI_Comm handle,
                 MPI_Request* request) {
  const int result = call_host<kHost>(buffer, count, type, source, tag, handle, request);
  if (result != MPI_SUCCESS) return result;
  return with_communicator(
      handle, [] { return MPI_SUCCESS; },
      [&](Communicator& comm, Lock& /*lock*/) {
        const auto receive = describe_receive(comm, buffer, count, type, source, tag);
        if (!receive) return MPI_SUCCESS;
        active->requests.add_persistent(*request, [kept = receive->kept()](MPI_Request* own) {
          return active->messages.receive(kept, Form::persistent, starting(own));
        });
        return MPI_SUCCESS;
      });
}

// The two halves of MPI_Sendrecv and its relatives.
struct Halves {
  std::optional<Transfer> send;
  std::optional<Transfer> receive;
  bool replaces;
};

int run_exchange(Communicator& comm, Lock& lock, const Halves& halves, MPI_Status* status,
                 const auto& on_host) {
  const auto& [send, receive, replaces] = halves;
  Messages& messages = active->messages;
  Messages::Choice choice = send ? messages.choose(*send, SendMode::standard, Form::blocking)
                                 : Messages::Choice{Route::same_node};
  if (!may_block(comm) || choice.route == Route::dpu || (send && send->needs_staging()) ||
      (receive && receive->needs_staging())) {
    return wait_for(
        lock,
        {.activity = messages.exchange(comm, send, choice.route, receive, replaces, Form::blocking),
         .sample = std::move(choice.sample)},
        status);
  }
  MPI_Status own{};
  const auto call = [&] { return unlocked(lock, [&] { return on_host(&own); }); };
  int result =
      halves.send ? messages.pass_on(*halves.send, Form::blocking, choice.route, call) : call();
  if (receive) result = finish_receive(lock, *receive, result, own, &own);
  if (choice.sample) choice.sample->end();
  copy_status(own, status);
  return result;
}

// Always as two requests, since MPICH's own does not tell what it has received.
int run_exchange(Communicator& comm, Lock& /*lock*/, const Halves& halves, MPI_Request* request,
                 const auto& on_host) {
  if (request == nullptr || !active->offloads_messages()) return on_host(request);
  const auto& [send, receive, replaces] = halves;
  Messages& messages = active->messages;
  Messages::Choice choice = send ? messages.choose(*send, SendMode::standard, Form::non_blocking)
                                 : Messages::Choice{Route::same_node};
  return active->requests.add({.activity = messages.exchange(comm, send, choice.route, receive,
                                                             replaces, Form::non_blocking),
                               .sample = std::move(choice.sample)},
                              request);
}

// `Result` is a status, or a request for the non-blocking form.
template <class Result>
int exchange_messages(const void* from, int64_t send_count, MPI_Datatype send_type, int peer,
                      int send_tag, void* to, int64_t recv_count, MPI_Datatype recv_type,
                      int source, int recv_tag, MPI_Comm handle, Result* result, bool replaces,
                      const auto& into) {
  const auto on_host = [&] { return into(result); };
  return with_communicator(handle, on_host, [&](Communicator& comm, Lock& lock) {
    const Halves halves{
        describe_send(comm, from, send_count, send_type, peer, send_tag, SendMode::standard),
        describe_receive(comm, to, recv_count, recv_type, source, recv_tag), replaces};
    const bool valid = (halves.send ? halves.send->type != nullptr : peer == MPI_PROC_NULL) &&
                       (halves.receive ? halves.receive->type != nullptr : source == MPI_PROC_NULL);
    if (!valid || (!halves.send && !halves.receive)) return unlocked(lock, on_host);
    return run_exchange(comm, lock, halves, result, into);
  });
}

template <auto kHost, class Count, class Result>
int send_and_receive(const void* from, Count send_count, MPI_Datatype send_type, int peer,
                     int send_tag, void* to, Count recv_count, MPI_Datatype recv_type, int source,
                     int recv_tag, MPI_Comm comm, Result* result) {
  return exchange_messages(from, send_count, send_type, peer, send_tag, to, recv_count, recv_type,
                           source, recv_tag, comm, result, /*replaces=*/false, [&](Result* into) {
                             return call_host<kHost>(from, send_count, send_type, peer, send_tag,
                                                     to, recv_count, recv_type, source, recv_tag,
                                                     comm, into);
                           });
}

template <auto kHost, class Count, class Result>
int send_and_replace(void* buffer, Count count, MPI_Datatype type, int peer, int send_tag,
                     int source, int recv_tag, MPI_Comm comm, Result* result) {
  return exchange_messages(
      buffer, count, type, peer, send_tag, buffer, count, type, source, recv_tag, comm, result,
      /*replaces=*/true, [&](Result* into) {
        return call_host<kHost>(buffer, count, type, peer, send_tag, source, recv_tag, comm, into);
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
