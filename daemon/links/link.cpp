#include "daemon/links/link.hpp"

#include <poll.h>

#include "common/text/text.hpp"
#include "daemon/server/session.hpp"

namespace dpuo::daemon {

Link::Link(Session& session, unsigned channel_id)
    : session_(session), channel_(channel_id, session.cookie(), session.own_service()) {}

void Link::attach(Fd socket, uint32_t events) {
  detach();
  lifeline_ = std::make_unique<Lifeline>(std::move(socket));
  watch(events);
}

void Link::watch(uint32_t events) {
  const auto ready = [this] {
    readable_ = true;
    wake();
  };
  watch_.emplace(session_.resources().poller, lifeline_->fd(), ready, events);
}

void Link::detach() {
  watch_.reset();
  lifeline_.reset();
}

void Link::close() {
  disconnect();
  detach();
  const Phase before = std::exchange(phase_, Phase::closed);
  if (before == Phase::open) session_.link_left();
  if (before != Phase::closed) session_.link_closed();
}

void Link::part() {
  phase_ = Phase::parting;
  session_.link_left();
  for (ucx::Endpoint* endpoint : endpoints()) {
    ++unflushed_;
    endpoint->flush([this](ucs_status_t status) {
      if (succeeded(status)) --unflushed_;
      wake();
    });
  }
  wake();
}

// Nothing is at stake any more, so a failure only makes the end less orderly.
void Link::go_on_parting() {
  bool broken = false;
  try {
    read_socket();
  } catch (const Error&) {
    broken = true;
  }
  if (unflushed_ == 0 && !std::exchange(said_quiet_, true)) lifeline_->send(Quiet{});
  if (said_quiet_ && heard_quiet_) {
    for (ucx::Endpoint* endpoint : endpoints()) endpoint->note_quiet();
  } else if (!broken) {
    return;
  }
  close();
}

void Link::flush() {
  if (!closed() && endpoint_) channel_.flush(*endpoint_);
}

void Link::report(const Failure& failure) {
  if (lifeline_) lifeline_->send(failure);
}

bool Link::has_hung_up() const {
  return lifeline_ && wait_for(lifeline_->fd(), POLLRDHUP, std::chrono::seconds(0));
}

void Link::lost(const std::string& cause) const {
  fail(Errc::closed, "{} lost {}: {}", session_.resources().setup.dpu, name(), cause);
}

void Link::left_too_soon() const {
  lost("it was finalized while an operation or notification still needed it");
}

void Link::wake() {
  if (!std::exchange(awake_, true)) session_.schedule(*this);
}

bool Link::succeeded(ucs_status_t status) {
  if (status == UCS_OK) return true;
  if (status_ == UCS_OK) status_ = status;
  wake();
  return false;
}

// The first fragment of a turn leaves at once. Small ones that follow travel together.
void Link::send(const Fragment& fragment) {
  const bool alone = !awake_ || fragment.payload.size() >= kLargeFragmentBytes;
  if (alone && !closed() && endpoint_ && channel_.try_send(fragment, *endpoint_)) return wake();
  queue(fragment);
}

void Link::forward(const Fragment& fragment) {
  if (closed()) left_too_soon();
  ++receipts_owed_;
  send(fragment);
}

void Link::arrive(const ucx::Envelope& envelope, const ucx::Arrival& arrival) {
  if (closed()) return;
  channel_.accept(envelope, arrival, [this](const FrameView& frame) { return relay(frame); });
  if (lifeline_) lifeline_->heard();
  wake();
}

void Link::tick(Clock::time_point now) {
  if (phase_ == Phase::closed) return;
  if (endpoint_) succeeded(endpoint_->status());
  on_tick();
  if (!awaited()) return;
  check_at_ = now;
  wake();
}

void Link::serve() {
  awake_ = false;
  if (phase_ == Phase::parting) return go_on_parting();
  if (closed()) return;
  try {
    read_channel();
    // The socket tells the cause of a failure, where UCX tells only that there is one.
    if (!closed() && (std::exchange(readable_, false) || check_at_ || status_ != UCS_OK)) {
      read_socket();
    }
    if (!closed()) on_served();
    flush();
  } catch (const Error& error) {
    on_failure(error);
  }
}

void Link::read_channel() {
  while (!closed()) {
    const auto frame = channel_.next();
    if (!frame) return;
    if (!relay(frame->view())) on_channel(*frame);
    session_.check_memory();
  }
}

// Returns whether the frame is part of a notification. A callback of UCX may call it.
bool Link::relay(const FrameView& frame) {
  if (frame.type == Fragment::kType) {
    session_.route(with_payload<Fragment>(frame));
  } else if (frame.type == Receipt::kType) {
    --receipts_owed_;
    session_.route(wire::decode<Receipt>(frame.head));
  } else {
    return false;
  }
  return true;
}

std::optional<Frame> Link::receive(const std::optional<Clock::time_point>& check_at) {
  try {
    auto frame = lifeline_->receive();
    if (!frame && check_at) lifeline_->check_alive(*check_at);
    return frame;
  } catch (const Error& error) {
    lost(error.what());
  }
}

void Link::read_socket() {
  const auto check_at = std::exchange(check_at_, std::nullopt);
  while (lifeline_) {
    const auto frame = receive(check_at);
    if (!frame) break;
    if (phase_ == Phase::parting) {
      if (frame->type == Grant::kType) continue;  // for a send that was withdrawn
      frame->expect(Quiet::kType);
      heard_quiet_ = true;
    } else {
      on_socket(*frame);
    }
  }
  if (status_ != UCS_OK) lost("UCX reports: " + lower_case(ucs_status_string(status_)));
}

}  // namespace dpuo::daemon
