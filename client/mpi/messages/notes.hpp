#pragma once

#include <deque>

#include "client/mpi/core/communicator.hpp"

// An offloaded send leaves a *marker* in the host MPI, so that the host still does all matching. A
// marker is an empty message, which any receive can take and which touches no buffer. So every
// empty message between nodes comes with a *note* on a communicator of ours, which tells what it
// is.
namespace dpuo::mpi {

// The messages from one rank with one tag, or a receive's pattern for them.
struct Channel {
  uint64_t comm = 0;  // its tag
  Envelope envelope;

  auto operator<=>(const Channel& other) const {
    return std::pair(comm, envelope.key()) <=> std::pair(other.comm, other.envelope.key());
  }
  bool operator==(const Channel&) const = default;
};

struct Note {
  [[nodiscard]] bool is_of_marker() const { return length != 0; }

  Channel channel;      // as its receiver sees it
  uint64_t length = 0;  // of the bytes on the DPU
  OperationId id;       // their name there
};

// The name of the message that has `number` others with this tag before it. Ranks are world ranks.
inline OperationId counted_id(const Communicator& comm, uint32_t from, uint32_t to, int tag,
                              uint64_t number) {
  return message_id(comm.tag(), from, to, tag, number);
}

// Carries notes between ranks, in order.
class Notes {
 public:
  explicit Notes(MPI_Comm world) : world_(world) {}

  // Call it just before the empty message is sent.
  void send(Communicator& comm, const Envelope& to, uint64_t length = 0,
            const OperationId& id = {});
  // `from` is a world rank, or MPI_ANY_SOURCE.
  std::optional<Note> receive(int from);
  // Returns whether all that was sent has left.
  bool flush();

 private:
  struct Outgoing {
    Note note;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  MPI_Comm world_;
  std::deque<Outgoing> outgoing_;
  bool flushing_ = false;
};

}  // namespace dpuo::mpi
