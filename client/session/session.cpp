// The half of Session that sends: groups, operations and notifications.
#include "client/session/session.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <numeric>

namespace dpuo::client {
namespace {

bool has_work_for_daemon(const Operation& operation, uint32_t rank) {
  const Algorithm algorithm = operation.traits().algorithm;
  uint64_t bytes = operation.send.bytes() + operation.recv.bytes();
  if (algorithm == Algorithm::pairs && !operation.moves_own_block) {
    bytes -= operation.send.of(rank).bytes + operation.recv.of(rank).bytes;
  }
  return bytes != 0 || algorithm == Algorithm::message;
}

}  // namespace

Prepared::~Prepared() {
  if (known_to_daemon_) session_.release(*this);
}

void Prepared::await_device_copies() const {
  for (const Exposed* buffer : {&windows_->send, &windows_->recv}) {
    if (buffer->device) cuda::await_copies(*buffer->device);
  }
}

Session::Session(const dpuo_bootstrap& bootstrap)
    : wired_(wire_up(bootstrap,
                     [this](const Connection& connection) { open_descriptors(connection); })),
      connection_(*wired_.connection),
      rank_(bootstrap.rank),
      notifier_(connection_, rank_) {
  connection_.offer_frames([this](const FrameView& frame) { return take_notification(frame); });
}

void Session::open_descriptors(const Connection& connection) {
  wake_ = checked_fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd");
  timer_ = checked_fd(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), "timerfd");
  for (const int source : {connection.socket(), wake_.get(), timer_.get()}) {
    epoll_event event{EPOLLIN, {.fd = source}};
    if (epoll_ctl(connection.events(), EPOLL_CTL_ADD, source, &event) != 0) fail_errno("epoll_ctl");
  }
}

Group Session::make_group(std::vector<uint32_t> members, std::optional<uint64_t> tag) const {
  std::vector<bool> seen(roster().service_of.size());
  for (const uint32_t member : members) {
    if (member >= seen.size()) fail(Errc::invalid, "there is no world rank {}", member);
    if (seen[member]) fail(Errc::invalid, "rank {} is in a group twice", member);
    seen[member] = true;
  }
  if (!seen[rank_]) fail(Errc::invalid, "rank {} is not in the group that it makes", rank_);
  const auto rank =
      static_cast<uint32_t>(std::find(members.begin(), members.end(), rank_) - members.begin());
  // A tag is mixed once more, so none gives the world's id.
  const uint64_t id = std::accumulate(members.begin(), members.end(), tag ? mix(1, *tag) : 0, mix);
  return {.members = std::move(members), .rank = rank, .id = id, .tag = tag.value_or(0)};
}

void Session::forget_group(const Group& group) {
  const Lock lock(mutex_);
  if (!group.defined || failed_) return;
  connection_.queue(ForgetGroup{group.id});
  connection_.flush();
}

std::unique_ptr<Prepared> Session::prepare(Group* group, Description description, Starts starts,
                                           std::shared_ptr<const void> owner) {
  Operation& operation = description.operation;
  validate(operation, group != nullptr ? group->members.size() : roster().service_of.size());
  std::unique_ptr<Prepared> prepared(new Prepared(*this));
  const uint32_t rank = group != nullptr ? group->rank : rank_;
  const bool in_memory = !description.served_send && !description.served_recv;
  if (description.copies_own_block && in_memory && OwnBlock::is_in(operation, rank)) {
    prepared->own_block_.emplace(operation, rank, description.send, description.recv);
    operation.moves_own_block = false;
  }
  if (!has_work_for_daemon(operation, rank)) return prepared;

  // Registering can take long, and needs no lock.
  using Access = ucx::Registration::Access;
  const MemoryService& memory = connection_.memory();
  const auto expose = [&](const void* base, const auto& served, const BlockList& blocks,
                          Access access) {
    if (served) return memory.expose(served, blocks.first_byte(), blocks.span());
    return memory.expose(address_at(base, blocks.first_byte()), blocks.span(), access);
  };
  const auto windows = std::make_shared<const Windows>(Windows{
      std::move(owner),
      expose(description.send, description.served_send, operation.send, Access::read),
      expose(description.recv, description.served_recv, operation.recv, Access::read_write)});
  prepared->windows_ = windows;
  prepared->message_ = {0,
                        starts == Starts::once,
                        group != nullptr ? group->id : 0,
                        std::move(operation),
                        windows->send.window,
                        windows->recv.window};
  if (group == nullptr && starts == Starts::once) return prepared;

  const Lock lock(mutex_);
  if (failed_) return prepared;  // start() tells
  if (group != nullptr && !std::exchange(group->defined, true)) {
    connection_.queue(DefineGroup{group->id, group->members, group->tag});
  }
  if (starts == Starts::many) {
    if (prepared_count_ >= kMaxPreparedPerRank) {
      fail(Errc::limit, "a rank may have at most {} persistent operations", kMaxPreparedPerRank);
    }
    tell_daemon(*prepared);
    ++prepared_count_;
    prepared->known_to_daemon_ = true;
  }
  return prepared;
}

void Session::tell_daemon(Prepared& prepared) {
  prepared.message_.handle = ++last_number_;
  connection_.queue(prepared.message_);
}

// The message goes with the next one.
void Session::release(const Prepared& prepared) {
  const Lock lock(mutex_);
  --prepared_count_;
  if (!failed_) connection_.queue(Release{prepared.message_.handle});
}

void Session::make_room(size_t operations) {
  if (pending_.size() + operations > kMaxPendingPerRank) advance();
  throw_if_failed();
  if (pending_.size() + operations > kMaxPendingPerRank) {
    fail(Errc::limit, "a rank may have at most {} operations pending", kMaxPendingPerRank);
  }
}

RequestPtr Session::queue_start(Prepared& prepared, Start start) {
  if (prepared.message_.once) tell_daemon(prepared);
  start.handle = prepared.message_.handle;
  auto request = std::make_shared<Request>();
  request->ticket = start.ticket;
  request->id = start.id;
  request->kind = prepared.message_.operation.kind;
  request->windows = prepared.windows_;
  pending_.emplace(request->ticket, request);
  pending_count_ = pending_.size();
  connection_.queue(start);
  return request;
}

RequestPtr Session::start(Prepared& prepared, const OperationId& id, Sending sending) {
  RequestPtr request;
  if (prepared.needs_daemon()) {
    prepared.await_device_copies();
    Lock lock(mutex_);
    make_room(1);
    request = queue_start(
        prepared,
        {.ticket = ++last_number_, .id = id, .replaces = sending == Sending::replacement});
    send_now(lock);
  } else {
    request = std::make_shared<Request>();
    request->state = Request::State::done;
  }
  if (prepared.own_block_) prepared.own_block_->copy();
  return request;
}

RequestPtr Session::start_confirmed(Prepared& prepared, Prepared& confirmation,
                                    const OperationId& id) {
  if (!prepared.needs_daemon() || !confirmation.needs_daemon()) return start(prepared, id);
  prepared.await_device_copies();
  Lock lock(mutex_);
  make_room(2);
  const uint64_t ticket = ++last_number_;
  // A sender only listens, and must go on doing so if its send is replaced.
  const bool listens = prepared.message_.operation.kind == Kind::send;
  RequestPtr confirming = queue_start(confirmation, {.ticket = ++last_number_,
                                                     .id = {id.group, id.sequence, ~id.round},
                                                     .confirms = true,
                                                     .after = listens ? 0 : ticket});
  RequestPtr request = queue_start(prepared, {.ticket = ticket, .id = id});
  request->confirmation = std::move(confirming);
  send_now(lock);
  lock.unlock();
  if (prepared.own_block_) prepared.own_block_->copy();
  return request;
}

void Session::inquire(Request& request, bool withdraw) {
  Lock lock(mutex_);
  if (!request.pending()) return;
  connection_.queue(Inquiry{request.ticket, request.id, request.kind, withdraw});
  send_now(lock);
}

RequestPtr Session::notify(std::span<const uint32_t> destinations, uint32_t type,
                           std::string_view data) {
  const Lock lock(mutex_);
  throw_if_failed();
  const bool sent =
      !destinations.empty() && notifier_.send_at_once(destinations.front(), type, data);
  auto request = std::make_shared<Request>();
  request->destinations = static_cast<uint32_t>(destinations.size());
  if (destinations.empty()) request->state = Request::State::done;
  if (sent) notifier_.await_receipt(destinations.front(), request);
  for (const uint32_t destination : destinations.subspan(sent ? 1 : 0)) {
    notifier_.send(destination, type, data, request);
  }
  connection_.flush();
  if (armed_) run_timer();
  return request;
}

void Session::set_handler(uint32_t type, Notifier::Handler handler) {
  const Lock lock(mutex_);
  notifier_.set_handler(type, handler);
  if (notifier_.has_delivery()) wake_sleepers();
}

void Session::throw_if_failed() const {
  if (failure_) throw Error(*failure_);
}

}  // namespace dpuo::client
