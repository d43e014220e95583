#pragma once

#include <list>
#include <map>

#include "client/mpi/host.hpp"
#include "client/mpi/policy/envelopes.hpp"
#include "client/mpi/policy/marker.hpp"
#include "client/session/session.hpp"

namespace dpuo::mpi {

inline Envelope envelope_of(const MPI_Status& status) {
  return {status.MPI_SOURCE, status.MPI_TAG};
}

inline int source_of(const Envelope& pattern) {
  return pattern.peer == Envelope::kAny ? MPI_ANY_SOURCE : pattern.peer;
}

inline int tag_of(const Envelope& pattern) {
  return pattern.tag == Envelope::kAny ? MPI_ANY_TAG : pattern.tag;
}

// A message that we have taken out of the host MPI's queue.
struct HeldMessage {
  MPI_Status status{};                       // with the true length, once it is read
  MPI_Message message = MPI_MESSAGE_NULL;    // until it is read
  std::array<char, sizeof(Marker)> bytes{};  // only a message of this size is ever read
};

// The receiving side of one communicator, under its lock.
class Inbox {
 public:
  // Counts a receive that the host MPI has taken, and returns its place among all.
  uint64_t posted(const Envelope& pattern);

  // A receive's half on the DPU that was posted before its marker came.
  void add_early_half(uint64_t place, const Envelope& envelope, client::RequestPtr half);
  void remove_early_half(uint64_t place) { early_.erase(place); }

  // Cancelling a receive gives its message to the next one, so the halves from it on are withdrawn
  // first. Returns false if one has met its send: then this receive's message is on its way too.
  bool prepare_to_cancel(uint64_t place, const Envelope& pattern, client::Session& session);

  // Only the contents of a marker tell its true length, so a probe must take it out of the host's
  // queue, and with it all that its sender sent before. Receives and probes look here first.
  [[nodiscard]] bool holds_any() const { return !held_.empty(); }
  HeldMessage* find_held(const Envelope& pattern);
  std::optional<HeldMessage> take_held(const Envelope& pattern);
  void hold(const HeldMessage& message) { held_.push_back(message); }

  ReceiveCounts counts;

 private:
  struct EarlyHalf {
    Envelope envelope;
    client::RequestPtr request;
  };

  uint64_t places_ = 0;
  std::map<uint64_t, EarlyHalf> early_;
  std::list<HeldMessage> held_;
};

}  // namespace dpuo::mpi
