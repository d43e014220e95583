#include "client/session/notifier.hpp"

namespace dpuo::client {
namespace {

constexpr size_t kWindowPerDestination = 16;
constexpr size_t kWindow = 64;

}  // namespace

void Notifier::send(uint32_t destination, uint32_t type, std::string_view data,
                    const RequestPtr& request) {
  Outbox& outbox = outboxes_[destination];
  outbox.unsent.push_back({type, data, request});
  give_turn(destination, outbox);
  send_fragments();
}

bool Notifier::send_at_once(uint32_t destination, uint32_t type, std::string_view data) {
  return !sending() && data.size() <= kFragmentBytes &&
         connection_.try_send({rank_, destination, type, 0, data});
}

void Notifier::await_receipt(uint32_t destination, const RequestPtr& request) {
  outboxes_[destination].in_flight.push_back(request);
  ++in_flight_;
}

void Notifier::give_turn(uint32_t destination, Outbox& outbox) {
  if (outbox.has_turn || outbox.unsent.empty()) return;
  if (outbox.in_flight.size() >= kWindowPerDestination) return;
  outbox.has_turn = true;
  turns_.push_back(destination);
}

void Notifier::send_fragments() {
  while (in_flight_ < kWindow && !turns_.empty()) {
    const uint32_t destination = turns_.front();
    turns_.pop_front();
    Outbox& outbox = outboxes_.at(destination);
    Outgoing& message = outbox.unsent.front();
    const std::string_view piece = message.data.substr(0, kFragmentBytes);
    message.data.remove_prefix(piece.size());
    const Fragment fragment{rank_, destination, message.type, message.data.size(), piece};
    if (piece.size() < kLargeFragmentBytes || !connection_.try_send(fragment)) {
      connection_.queue(fragment);
    }
    const bool last = message.data.empty();
    outbox.in_flight.push_back(last ? std::move(message.request) : nullptr);
    if (last) outbox.unsent.pop_front();
    ++in_flight_;
    outbox.has_turn = false;
    give_turn(destination, outbox);
  }
}

void Notifier::take(const Receipt& receipt) {
  const auto found = outboxes_.find(receipt.destination);
  if (found == outboxes_.end() || found->second.in_flight.empty()) {
    fail(Errc::protocol, "a receipt came for nothing");
  }
  Outbox& outbox = found->second;
  const RequestPtr& request = outbox.in_flight.front();
  if (request && --request->destinations == 0) request->state = Request::State::done;
  outbox.in_flight.pop_front();
  --in_flight_;
  give_turn(receipt.destination, outbox);
  // The last one stays: making one takes five allocations.
  if (outbox.unsent.empty() && outbox.in_flight.empty() && outboxes_.size() > 1)
    outboxes_.erase(found);
  send_fragments();
}

void Notifier::take(const Fragment& fragment) {
  // An echo is a receipt, and needs none: the window of what it answers bounds it.
  if (fragment.source == kDaemonRank) {
    take(Receipt{rank_, kDaemonRank});
  } else {
    connection_.queue(Receipt{fragment.source, rank_});
  }
  if (fragment.bytes_to_follow == 0 && !partial_.contains(fragment.source)) {
    inbox_.push_back({{}, fragment.source, fragment.type, std::string(fragment.payload)});
    return;
  }
  std::string& whole = partial_[fragment.source];
  if (whole.empty()) whole.reserve(fragment.payload.size() + fragment.bytes_to_follow);
  whole += fragment.payload;
  if (fragment.bytes_to_follow > 0) return;
  inbox_.push_back({{}, fragment.source, fragment.type, std::move(whole)});
  partial_.erase(fragment.source);
}

void Notifier::abandon() {
  for (const auto& [destination, outbox] : outboxes_) {
    for (const Outgoing& message : outbox.unsent) message.request->state = Request::State::lost;
    for (const RequestPtr& request : outbox.in_flight) {
      if (request) request->state = Request::State::lost;
    }
  }
  outboxes_.clear();
  turns_.clear();
  in_flight_ = 0;
}

void Notifier::set_handler(uint32_t type, Handler handler) {
  if (handler.run == nullptr) {
    handlers_.erase(type);
    return;
  }
  handlers_[type] = handler;
  if (auto kept = unhandled_.extract(type)) {
    inbox_.insert(inbox_.begin(), std::make_move_iterator(kept.mapped().begin()),
                  std::make_move_iterator(kept.mapped().end()));
  }
}

std::optional<Notifier::Delivery> Notifier::next_delivery() {
  while (!inbox_.empty()) {
    Delivery delivery = std::move(inbox_.front());
    inbox_.pop_front();
    const auto handler = handlers_.find(delivery.type);
    if (handler != handlers_.end()) {
      delivery.handler = handler->second;
      return delivery;
    }
    unhandled_[delivery.type].push_back(std::move(delivery));
  }
  return std::nullopt;
}

}  // namespace dpuo::client
