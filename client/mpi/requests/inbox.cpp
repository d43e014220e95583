#include "client/mpi/requests/inbox.hpp"

#include <sched.h>

namespace dpuo::mpi {

uint64_t Inbox::posted(const Envelope& pattern) {
  counts.posted(pattern);
  return ++places_;
}

void Inbox::add_early_half(uint64_t place, const Envelope& envelope, client::RequestPtr half) {
  early_.emplace(place, EarlyHalf{envelope, std::move(half)});
}

bool Inbox::prepare_to_cancel(uint64_t place, const Envelope& pattern, client::Session& session) {
  using client::Request;
  // From the last, so that those that stay keep their numbers.
  for (auto entry = early_.rbegin(); entry != early_.rend() && entry->first >= place; ++entry) {
    if (entry->second.envelope != pattern) continue;
    Request& half = *entry->second.request;
    session.inquire(half, /*withdraw=*/true);
    while (half.pending() && half.match != Request::Match::matched) {
      session.progress();
      sched_yield();
    }
    if (half.pending() || half.state == Request::State::done) return false;
  }
  counts.cancelling(pattern);
  return true;
}

HeldMessage* Inbox::find_held(const Envelope& pattern) {
  for (HeldMessage& held : held_) {
    if (pattern.covers(envelope_of(held.status))) return &held;
  }
  return nullptr;
}

std::optional<HeldMessage> Inbox::take_held(const Envelope& pattern) {
  for (auto held = held_.begin(); held != held_.end(); ++held) {
    if (!pattern.covers(envelope_of(held->status))) continue;
    const HeldMessage message = *held;
    held_.erase(held);
    counts.taken(envelope_of(message.status));
    return message;
  }
  return std::nullopt;
}

}  // namespace dpuo::mpi
