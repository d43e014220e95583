#include "client/mpi/requests/messages.hpp"

#include "client/mpi/report/timed_call.hpp"
#include "client/mpi/requests/completion.hpp"
#include "client/mpi/requests/errors.hpp"
#include "client/mpi/requests/receiver.hpp"
#include "client/mpi/requests/sender.hpp"

namespace dpuo::mpi {
namespace {

bool may_cross_nodes(Communicator& comm, int source) {
  return source == Envelope::kAny ? comm.runtime.hosts > 1 : comm.is_on_other_host(source);
}

// Null if the buffer cannot be registered.
std::shared_ptr<Sender> make_sender(const Transfer& send, Form form) {
  if (send.comm->runtime.recovery->has_taken_over()) return nullptr;
  try {
    return std::make_shared<Sender>(send, form);
  } catch (const Error& error) {
    if (error.code() != Errc::limit) throw;
    return nullptr;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

// Where a send that suits the DPU goes this time.
Route reconsider(const Transfer& send, Route route) {
  if (route != Route::dpu) return route;
  if (!send.comm->faster.takes_message(send.bytes)) return Route::slower;
  return send.comm->runtime.recovery->has_taken_over_by_now() ? Route::dpu_lost : route;
}

// Returns null, and counts the reason, if the send is the host MPI's to make as it is.
ActivityPtr start_send(const Transfer& send, SendMode mode, Form form, Route route,
                       const std::shared_ptr<Sender>& sender) {
  Runtime& runtime = send.comm->runtime;
  if (route == Route::dpu && sender && runtime.has_room_for_message()) {
    sender->start();
    return sender;
  }
  runtime.report.count(Kind::send, form, route == Route::dpu ? Route::no_room : route);
  return send.needs_mirror() ? std::make_shared<MirroredSend>(send, mode) : nullptr;
}

class Exchange final : public Activity {
 public:
  Exchange(Communicator& on, std::optional<Transfer> send, const std::optional<Transfer>& receive,
           bool replaces, Form form)
      : Activity(on) {
    if (send && receive && replaces) {
      outgoing_.resize(send->bytes + 1);
      send->read(outgoing_.data(), send->bytes);
      send = Transfer(on, outgoing_.data(), static_cast<int64_t>(send->bytes), MPI_BYTE,
                      send->envelope);
    }
    begin();
    if (!receive) status_.MPI_SOURCE = MPI_PROC_NULL;
    if (receive) fail_with(post_receive(*receive, form, &receive_), /*raised=*/true);
    if (send) fail_with(post_send(*send, SendMode::standard, form, &send_), /*raised=*/true);
  }

 private:
  bool advance() override {
    test(receive_, &status_);
    test(send_, MPI_STATUS_IGNORE);
    return receive_ == MPI_REQUEST_NULL && send_ == MPI_REQUEST_NULL;
  }

  void test(MPI_Request& request, MPI_Status* status) {
    if (request == MPI_REQUEST_NULL) return;
    int done = 0;
    const int result = test_one(comm.runtime.requests, &request, &done, status);
    fail_with(result, /*raised=*/true);
    if (result != MPI_SUCCESS) request = MPI_REQUEST_NULL;
  }

  std::vector<char> outgoing_;
  MPI_Request receive_ = MPI_REQUEST_NULL;
  MPI_Request send_ = MPI_REQUEST_NULL;
};

}  // namespace

bool may_be_marker(Communicator& comm, int source) {
  return comm.runtime.offloads_messages() && may_cross_nodes(comm, source);
}

void describe_traffic(const Transfer& send, SendMode mode) {
  const bool crosses = send.comm->is_on_other_host(send.envelope.peer);
  TimedCall::describe({route_of(send, mode), send.bytes, crosses, crosses ? send.bytes : 0});
}

// Its route is that of a message that fills its buffer.
void describe_traffic(const Transfer& receive) {
  const bool crosses = may_cross_nodes(*receive.comm, receive.envelope.peer);
  TimedCall::describe(
      {route_send(receive.comm->runtime.rules, SendMode::standard, receive.bytes, crosses),
       receive.bytes, crosses});
}

Route route_of(const Transfer& send, SendMode mode) {
  if (send.type == nullptr) return Route::invalid;
  Communicator& comm = *send.comm;
  return route_send(comm.runtime.rules, mode, send.bytes,
                    comm.is_on_other_host(send.envelope.peer));
}

bool needs_receiver(const Transfer& receive) {
  Communicator& comm = *receive.comm;
  if (receive.type == nullptr) return false;
  if (comm.inbox.holds_any() && comm.inbox.find_held(receive.envelope) != nullptr) return true;
  return (is_large_message(comm.runtime.rules, receive.bytes) &&
          may_be_marker(comm, receive.envelope.peer)) ||
         receive.needs_mirror();
}

int post_send(const Transfer& send, SendMode mode, Form form, MPI_Request* request) {
  const Route route = reconsider(send, route_of(send, mode));
  ActivityPtr activity =
      start_send(send, mode, form, route, route == Route::dpu ? make_sender(send, form) : nullptr);
  if (!activity) return send_on_host(send, send.type->handle(), mode, request);
  *request = send.comm->runtime.requests.add(std::move(activity));
  return MPI_SUCCESS;
}

int post_receive(const Transfer& receive, Form form, MPI_Request* request) {
  Communicator& comm = *receive.comm;
  const std::lock_guard lock(comm.mutex);
  if (needs_receiver(receive)) {
    auto receiver = std::make_shared<Receiver>(receive, form);
    receiver->start();
    *request = comm.runtime.requests.add(std::move(receiver));
    return MPI_SUCCESS;
  }
  const Elements elements(receive.count, receive.type->handle());
  const int result =
      host.Irecv(receive.buffer, elements.count, elements.type, source_of(receive.envelope),
                 tag_of(receive.envelope), comm.handle(), request);
  if (result == MPI_SUCCESS && may_be_marker(comm, receive.envelope.peer)) {
    comm.runtime.requests.add_watch(*request, watch_of(receive));
  }
  return result;
}

Watch watch_of(const Transfer& receive) {
  Watch watch{receive, receive.comm->inbox.posted(receive.envelope)};
  watch.transfer.keep();
  return watch;
}

void adopt_send(MPI_Request handle, const Transfer& send, SendMode mode) {
  Transfer kept = send;
  kept.keep();
  const Route route = route_of(send, mode);
  const auto sender = route == Route::dpu ? make_sender(send, Form::persistent) : nullptr;
  send.comm->runtime.requests.add_persistent(handle, [=](Entry& entry, MPI_Request* request) {
    Communicator& comm = *kept.comm;
    return guarded(comm.handle(), [&] {
      if (ActivityPtr activity =
              start_send(kept, mode, Form::persistent, reconsider(kept, route), sender)) {
        comm.runtime.requests.run(entry, std::move(activity));
        return MPI_SUCCESS;
      }
      const std::lock_guard lock(comm.mutex);
      const int result = host.Start(request);
      if (result == MPI_SUCCESS) comm.sent.count(kept.envelope);
      return result;
    });
  });
}

void adopt_receive(MPI_Request handle, const Transfer& receive) {
  Transfer kept = receive;
  kept.keep();
  const bool watched = may_be_marker(*receive.comm, receive.envelope.peer);
  const bool is_large = watched && is_large_message(receive.comm->runtime.rules, receive.bytes);
  const auto reused = is_large || receive.needs_mirror()
                          ? std::make_shared<Receiver>(receive, Form::persistent)
                          : nullptr;
  receive.comm->runtime.requests.add_persistent(handle, [=](Entry& entry, MPI_Request* request) {
    Communicator& comm = *kept.comm;
    return guarded(comm.handle(), [&] {
      const std::lock_guard lock(comm.mutex);
      if (reused || (kept.type != nullptr && comm.inbox.find_held(kept.envelope) != nullptr)) {
        auto receiver = reused ? reused : std::make_shared<Receiver>(kept, Form::blocking);
        receiver->start();
        comm.runtime.requests.run(entry, std::move(receiver));
        return MPI_SUCCESS;
      }
      const int result = host.Start(request);
      if (result == MPI_SUCCESS && watched) entry.watch = watch_of(kept);
      return result;
    });
  });
}

int fetch_if_marker(const Transfer& receive, Form form, MPI_Status& status) {
  if (receive.bytes < sizeof(Marker) || bytes_in(status) != sizeof(Marker)) return MPI_SUCCESS;
  try {
    Communicator& comm = *receive.comm;
    HeldMessage held{status};
    receive.read(held.bytes.data(), held.bytes.size());
    if (!Marker::read(comm.marker_context(comm.runtime.session->rank(), status.MPI_TAG),
                      held.bytes.data())) {
      return MPI_SUCCESS;
    }
    Receiver receiver(receive, form);
    receiver.start(held);
    comm.runtime.requests.wait_for(receiver);
    copy_status(receiver.status(), &status);
    return receiver.error();
  } catch (const std::exception& error) {
    return error_code(error.what());
  }
}

ActivityPtr start_exchange(Communicator& comm, const std::optional<Transfer>& send,
                           const std::optional<Transfer>& receive, bool replaces, Form form) {
  return std::make_shared<Exchange>(comm, send, receive, replaces, form);
}

}  // namespace dpuo::mpi
