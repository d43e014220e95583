#include "client/mpi/messages/inbox.hpp"

#include "client/mpi/messages/receiver.hpp"

namespace dpuo::mpi {

void Inbox::add_matching(const ReceiverPtr& receiver) {
  matching_.emplace(receiver->key(), receiver);
}

void Inbox::remove_matching(const Receiver& receiver) {
  matching_.erase(receiver.key());
}

void Inbox::add_reading(const Channel& channel, const ReceiverPtr& receiver) {
  reading_.emplace(std::pair(channel, receiver->place()), receiver);
  unsettled_.insert(channel);
}

ReceiverPtr Inbox::first_in(const Queues& queues, const Channel& channel) {
  const auto first = queues.lower_bound({channel, 0});
  return first != queues.end() && first->first.first == channel ? first->second : nullptr;
}

ReceiverPtr Inbox::first_covering(const Channel& channel) const {
  ReceiverPtr first;
  for (const int peer : {channel.envelope.peer, Envelope::kAny}) {
    for (const int tag : {channel.envelope.tag, Envelope::kAny}) {
      ReceiverPtr other = first_in(matching_, {channel.comm, {peer, tag}});
      if (other && (!first || other->place() < first->place())) first = std::move(other);
    }
  }
  return first;
}

bool Inbox::fetch_note(int from) {
  const std::optional<Note> note = notes_.receive(from);
  if (!note) return false;
  held_.emplace(note->channel, *note);
  if (note->is_of_marker()) unsettled_.insert(note->channel);
  return true;
}

// With MPI_PROC_NULL it looks only at those that are here.
const Note* Inbox::first_note(const Channel& channel, int from) {
  do {
    const auto first = held_.lower_bound(channel);
    if (first != held_.end() && first->first == channel) return &first->second;
  } while (from != MPI_PROC_NULL && fetch_note(from));
  return nullptr;
}

std::optional<Note> Inbox::take_note(const Channel& channel, int from) {
  if (first_note(channel, from) == nullptr) return std::nullopt;
  return held_.extract(held_.lower_bound(channel)).mapped();
}

Inbox::Obstacle Inbox::settle(const Channel& channel, int from, uint64_t place) {
  for (;;) {
    const ReceiverPtr reader = first_in(reading_, channel);
    const bool has_turn = reader && reader->place() <= place;
    if (!has_turn && place != kAfterAll) break;
    const ReceiverPtr earlier = first_covering(channel);
    if (earlier && (!reader || earlier->place() < reader->place())) {
      if (!earlier->peek()) return Obstacle::earlier_receive;
    } else if (!reader) {
      break;
    } else if (const std::optional<Note> note = take_note(channel, from)) {
      reading_.erase({channel, reader->place()});
      reader->read(*note);
    } else {
      return Obstacle::note_under_way;
    }
  }
  if (!first_in(reading_, channel) && (place == kAfterAll || !held_.contains(channel))) {
    unsettled_.erase(channel);
  }
  return Obstacle::none;
}

const Note* Inbox::find_note(const Channel& channel, int from) {
  return settle(channel, from, kAfterAll) == Obstacle::none ? first_note(channel, from) : nullptr;
}

// Only channels with a message under way are looked at, however many receives are pending.
void Inbox::tend() {
  while (fetch_note(MPI_ANY_SOURCE)) continue;
  for (const Channel& channel : std::exchange(unsettled_, {})) {
    const bool is_settled = settle(channel, MPI_PROC_NULL, kAfterAll) == Obstacle::none;
    if (!is_settled && (held_.contains(channel) || first_in(reading_, channel))) {
      unsettled_.insert(channel);
    }
  }
}

bool Inbox::withdraw_halves_from(const Receiver& receiver) {
  // From the last, so that those that stay keep their numbers.
  const Channel channel = receiver.key().first;
  for (;;) {
    const auto next = with_early_half.upper_bound({channel, kAfterAll});
    if (next == with_early_half.begin() || std::prev(next)->first < receiver.key()) return true;
    if (!std::prev(next)->second->try_to_withdraw_half()) return false;
  }
}

void Inbox::clear() {
  for (const auto& [key, receiver] : std::exchange(matching_, {})) receiver->end_unmatched();
  reading_.clear();
}

}  // namespace dpuo::mpi
