#include "client/mpi/messages/messages.hpp"

#include <sched.h>

#include "client/mpi/core/errors.hpp"
#include "client/mpi/messages/exchange.hpp"
#include "client/mpi/messages/sender.hpp"

namespace dpuo::mpi {
namespace {

// Looking for notes costs about as much as a small call, and more in an MPI with many unexpected
// messages. So it waits this long, and at least ten times as long as it last took.
constexpr std::chrono::microseconds kTendingInterval{50};

bool is_large_receive(const ActivityPtr& activity) {
  const auto* receiver = dynamic_cast<const Receiver*>(activity.get());
  return receiver != nullptr && !receiver->shares_request;
}

}  // namespace

int post_send(const Transfer& send, SendMode mode, MPI_Request* request) {
  auto* function = host.Isend;
  if (mode == SendMode::synchronous) function = host.Issend;
  if (mode == SendMode::buffered) function = host.Ibsend;
  if (mode == SendMode::ready) function = host.Irsend;
  const Elements elements(send.count, send.type->handle());
  return function(send.buffer, elements.count, elements.type, send.envelope.peer, send.envelope.tag,
                  send.comm->handle(), request);
}

int post_receive(const Transfer& receive, MPI_Request* request) {
  const Elements elements(receive.count, receive.type->handle());
  return host.Irecv(receive.buffer, elements.count, elements.type, source_of(receive.envelope),
                    tag_of(receive.envelope), receive.comm->handle(), request);
}

Route Messages::route_of(const Transfer& send, SendMode mode) {
  if (send.type == nullptr) return Route::invalid;
  Communicator& comm = *send.comm;
  const Route route = policy::route_send(comm.runtime.rules, mode, send.bytes,
                                         comm.is_on_other_host(send.envelope.peer));
  return route == Route::dpu && !comm.offloads_sends ? Route::hints : route;
}

Messages::Choice Messages::choose(const Transfer& send, SendMode mode, Form form) {
  const Route route = route_of(send, mode);
  if (route != Route::dpu) return {route};
  if (runtime_.dpu->is_standing_in()) return {Route::dpu_lost};
  if (!runtime_.rules.adapts) return {route};
  const policy::SeriesKey key(Kind::send, form == Form::blocking ? form : Form::non_blocking,
                              send.bytes);
  auto& routes = send.comm->routes_of_sends;
  auto found = routes.find(key);
  if (found == routes.end()) found = routes.emplace(key, forecast_for(runtime_.profile, key)).first;
  policy::Series& series = found->second;
  series.review(series.take_timing(), 1);
  runtime_.counters.keep(key, series);
  return {series.on_dpu() ? route : Route::slower,
          std::make_unique<Sample>(send.comm->keep(), series, key, send.bytes)};
}

void Messages::note_host_send(const Transfer& send, Form form, Route route, bool has_note,
                              int result) {
  Communicator& comm = *send.comm;
  // A note without its message is harmless for as long as all later ones say the same.
  if (has_note && result != MPI_SUCCESS) comm.offloads_sends = false;
  // A truncation is that of a Sendrecv's receive.
  if (result != MPI_SUCCESS && class_of(result) != MPI_ERR_TRUNCATE) return;
  if (route != Route::same_node && comm.has_notes) comm.sent.count(send.envelope);
  runtime_.counters.count(Kind::send, form, route);
}

// Its pages stay untouched unless the receiver is late.
std::shared_ptr<char[]> Messages::room_for_copy(uint64_t bytes) {
  Budget::Share share = copies_.take(bytes);
  if (!share) {
    runtime_.dpu->progress();
    tend();
    share = copies_.take(bytes);
  }
  char* room = share ? new (std::nothrow) char[bytes] : nullptr;
  if (room == nullptr) return nullptr;
  return {room, [share](const char* memory) { delete[] memory; }};
}

ActivityPtr Messages::offload(const Transfer& send, Form form, const Post& marker) {
  Communicator& comm = *send.comm;
  std::shared_ptr<char[]> room = send.type->is_intricate() ? nullptr : room_for_copy(send.bytes);
  if (!room) return nullptr;
  const auto [peer, tag] = send.envelope;
  const uint32_t to = comm.world_rank(peer);
  const Tallies::Tally* tally = comm.sent.find(send.envelope);
  const OperationId id =
      tally != nullptr ? counted_id(comm, runtime_.rank, to, tag, tally->messages)
                       : counted_id(comm, runtime_.rank, to, Envelope::kAny, uncounted_sends_++);
  std::shared_ptr<Sender> sender;
  try {
    sender = std::make_shared<Sender>(notes_, send, form, id, std::move(room));
  } catch (const Error& error) {
    if (error.code() != Errc::limit) throw;
    return nullptr;
  }
  MPI_Request request = MPI_REQUEST_NULL;
  if ((marker
           ? marker(&request)
           : host.Isend(nullptr, 0, MPI_BYTE, peer, tag, comm.handle(), &request)) != MPI_SUCCESS) {
    end_step("the host MPI refused a send that the DPU has already");
  }
  sender->marker_posted(request);
  comm.sent.count(send.envelope);
  return sender;
}

Transfer Messages::packed_copy(const Transfer& send, std::shared_ptr<const void>& memory) {
  const std::shared_ptr<char[]> bytes(new char[send.bytes + 1]);
  Packed(send.region(send.bytes)).read(0, {bytes.get(), send.bytes});
  memory = bytes;
  return {*send.comm, datatypes_,   bytes.get(), static_cast<int64_t>(send.bytes),
          MPI_BYTE,   send.envelope};
}

Posted Messages::send(const Transfer& send, SendMode mode, Form form, Choice choice,
                      const Post& on_host, const Post& marker) {
  Posted posted{.sample = std::move(choice.sample)};
  if (choice.route == Route::dpu) {
    posted.activity = offload(send, form, marker);
    if (posted.activity) return posted;
    choice.route = Route::no_room;
    posted.sample.reset();
  }
  if (!send.needs_staging()) {
    posted.result = pass_on(send, form, choice.route, [&] { return on_host(&posted.request); });
    return posted;
  }
  std::shared_ptr<const void> memory;
  const Transfer copy = packed_copy(send, memory);
  MPI_Request request = MPI_REQUEST_NULL;
  posted.result =
      pass_on(copy, form, choice.route, [&] { return post_send(copy, mode, &request); });
  posted.activity = std::make_shared<HostPart>(*send.comm, posted.result, request);
  posted.activity->keepsake = memory;
  return posted;
}

Posted Messages::receive(const Transfer& receive, Form form, const Post& on_host) {
  Posted posted;
  const bool stages = receive.needs_staging();
  if (!stages &&
      (receive.type == nullptr || !receive.comm->may_hear_marker(receive.envelope.peer))) {
    posted.result = on_host(&posted.request);
    return posted;
  }
  const auto receiver = std::make_shared<Receiver>(inbox, receive, form);
  MPI_Request request = MPI_REQUEST_NULL;
  posted.result =
      stages ? post_receive({*receive.comm, datatypes_, receiver->stage(),
                             static_cast<int64_t>(receive.bytes), MPI_BYTE, receive.envelope},
                            &request)
             : on_host(&request);
  if (posted.result != MPI_SUCCESS) return posted;
  receiver->shares_request = !stages && !Receiver::is_large(receive);
  receiver->posted(request, form == Form::persistent && !stages);
  if (receiver->shares_request) posted.request = request;
  posted.activity = receiver;
  tend();
  return posted;
}

ActivityPtr Messages::received(const Transfer& receive, int result, const MPI_Status& status) {
  Communicator& comm = *receive.comm;
  if (!comm.may_hear_marker(receive.envelope.peer)) return nullptr;
  if (result != MPI_SUCCESS && class_of(result) != MPI_ERR_TRUNCATE) return nullptr;
  comm.received.taken(envelope_of(status));
  if (result != MPI_SUCCESS || receive.type == nullptr || !comm.has_note(status)) return nullptr;
  const auto receiver = std::make_shared<Receiver>(inbox, receive, Form::blocking);
  receiver->received(status);
  return receiver;
}

ActivityPtr Messages::exchange(Communicator& comm, std::optional<Transfer> send, Route route,
                               const std::optional<Transfer>& receive, bool replaces, Form form) {
  const auto as_activity = [&](Posted posted) -> ActivityPtr {
    if (posted.activity) return posted.activity;
    return std::make_shared<HostPart>(comm, posted.result, posted.request);
  };
  std::shared_ptr<const void> memory;
  if (send && receive && replaces) send = packed_copy(*send, memory);  // as the host MPI would
  ActivityPtr receiving;
  ActivityPtr sending;
  if (receive) {
    receiving = as_activity(this->receive(
        *receive, form, [&](MPI_Request* request) { return post_receive(*receive, request); }));
  }
  if (send) {
    sending =
        as_activity(this->send(*send, SendMode::standard, form, {route}, [&](MPI_Request* request) {
          return post_send(*send, SendMode::standard, request);
        }));
  }
  const auto both = std::make_shared<Exchange>(comm, receiving, sending);
  both->keepsake = memory;
  return both;
}

void Messages::adopt(const ActivityPtr& activity, std::function<void(const Activity&)> at_end) {
  activity->abandon();
  freed_.emplace_back(activity, std::move(at_end));
  if (is_large_receive(activity)) {
    const auto receiver = std::static_pointer_cast<Receiver>(activity);
    ++freed_receives_;
    receiver->on_arriving = [this](const ReceiverPtr& arriving) { arriving_.push_back(arriving); };
    if (receiver->is_arriving()) arriving_.push_back(receiver);
  }
  tend();
}

void Messages::tend_if_due() {
  const Clock::time_point began = runtime_.now();
  if (began < next_tending_) return;
  next_tending_ = Clock::time_point::max();  // the host MPI's progress may lead back here
  if (inbox.needs_tending()) inbox.tend();
  if (!freed_.empty()) runtime_.dpu->progress();
  for (bool ended = true; ended && !freed_.empty();) {
    auto [activity, at_end] = std::move(freed_.front());
    freed_.pop_front();
    ended = activity->poll();
    if (ended && is_large_receive(activity)) --freed_receives_;
    ended ? at_end(*activity) : void(freed_.emplace_back(activity, std::move(at_end)));
  }
  std::erase_if(arriving_, [](const ReceiverPtr& receiver) { return receiver->ended(); });
  const Clock::time_point now = runtime_.now();
  next_tending_ = now + std::max<Clock::duration>(kTendingInterval, 10 * (now - began));
}

// These need only the DPU, so no other rank can keep us here.
void Messages::await_arriving() {
  inbox.tend();
  for (const ReceiverPtr& receiver : std::exchange(arriving_, {})) {
    while (!receiver->poll()) {
      runtime_.dpu->progress();
      sched_yield();
    }
  }
}

void Messages::clear() {
  inbox.clear();
  arriving_.clear();
  for (auto& [activity, at_end] : std::exchange(freed_, {})) at_end(*activity);
}

}  // namespace dpuo::mpi
