#pragma once

#include <map>
#include <set>

#include "client/mpi/messages/budget.hpp"
#include "client/mpi/messages/notes.hpp"

namespace dpuo::mpi {

class Receiver;
using ReceiverPtr = std::shared_ptr<Receiver>;

// Gives each empty message its note. MPI hands a channel's messages to receives in the order of
// their posts, so the first receive that got an empty one has the first note. To know which that
// is, we must have seen the outcome of each earlier receive that could have taken one. All of those
// are matched by then, so that needs nothing of this rank's program, but may need their senders to
// call MPI.
class Inbox {
 public:
  static constexpr uint64_t kAfterAll = UINT64_MAX;
  // What stands between a receive and its note.
  enum class Obstacle : uint8_t { none, earlier_receive, note_under_way };

  explicit Inbox(Notes& notes) : notes_(notes) {}

  // A receive's place among all of this rank's.
  uint64_t next_place() { return ++places_; }
  // A receive that the host MPI has, until we know what it got.
  void add_matching(const ReceiverPtr& receiver);
  void remove_matching(const Receiver& receiver);
  // One that has got an empty message, until it has that one's note.
  void add_reading(const Channel& channel, const ReceiverPtr& receiver);

  // Hands out the channel's notes to the receives up to this place. `from` is its world rank.
  Obstacle settle(const Channel& channel, int from, uint64_t place);
  // The note of the channel's first empty message that no receive has matched. Null until known.
  const Note* find_note(const Channel& channel, int from);
  // For when a matched probe has taken that message.
  void drop_note(const Channel& channel) { take_note(channel, MPI_PROC_NULL); }

  // For markers that came while the program looked elsewhere: lets their receives post late halves.
  void tend();
  [[nodiscard]] bool needs_tending() const { return awaiting_markers != 0 || !unsettled_.empty(); }
  [[nodiscard]] bool holds_notes() const { return !held_.empty(); }
  // Cancelling a receive gives its message to the next one, so the early halves from it on are
  // withdrawn first. False if one has met its send: then this receive's message is on its way too.
  bool withdraw_halves_from(const Receiver& receiver);
  void clear();

  Budget early_halves{64 << 20, 256 << 10};
  std::map<std::pair<Channel, uint64_t>, Receiver*> with_early_half;
  size_t awaiting_markers = 0;  // receives that gain if we find their marker for them

 private:
  using Queues = std::map<std::pair<Channel, uint64_t>, ReceiverPtr>;  // by channel, then place

  static ReceiverPtr first_in(const Queues& queues, const Channel& channel);
  ReceiverPtr first_covering(const Channel& channel) const;
  const Note* first_note(const Channel& channel, int from);
  std::optional<Note> take_note(const Channel& channel, int from);
  bool fetch_note(int from);

  Notes& notes_;
  uint64_t places_ = 0;
  Queues matching_;
  Queues reading_;
  std::multimap<Channel, Note> held_;
  std::set<Channel> unsettled_;
};

}  // namespace dpuo::mpi
