#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "client/mpi/core/envelopes.hpp"
#include "client/mpi/core/neighbors.hpp"
#include "client/mpi/core/runtime.hpp"

namespace dpuo::mpi {

// What we know of an intra-communicator whose origin we saw. It hangs on it as an attribute.
//
// All members derive the same tag without a message: from the parent's tag and the number of
// children that the parent has had. The parts of one split share a tag, and differ in members.
class Communicator : public std::enable_shared_from_this<Communicator> {
 public:
  Communicator(Runtime& owner, uint64_t tag);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  static void adopt_world(Runtime& runtime);
  static void adopt(Runtime& runtime, MPI_Comm comm, uint64_t tag);
  // From now on, find() finds nothing.
  static void forget_all();

  // Null for a communicator of unknown origin, and then on all its members.
  static Communicator* find(MPI_Comm comm);

  // Keeps it beyond the program's MPI_Comm_free. Null for the world, which needs no keeping.
  std::shared_ptr<Communicator> keep() { return tag_ == 0 ? nullptr : shared_from_this(); }

  // Call it once in each constructor that is collective over this communicator.
  uint64_t next_child_tag();
  // Call it once in each collective that we stand in for, whatever its route.
  uint64_t next_sequence() {
    const uint64_t sequence = collectives();
    collectives_.store(sequence + 1, std::memory_order_relaxed);
    return sequence;
  }
  // For a call that the host MPI has refused.
  void take_back_sequence(uint64_t sequence) {
    if (collectives() != sequence + 1) return;
    collectives_ = sequence;
    ledger->settle(sequence - 1);
  }
  [[nodiscard]] uint64_t collectives() const {
    return collectives_.load(std::memory_order_relaxed);
  }
  [[nodiscard]] uint64_t tag() const { return tag_; }

  // While it lives, this thread is making a child of `parent` that is no duplicate. Open MPI copies
  // attributes in MPI_Comm_create_group too, where only some members would count the child.
  class NoDuplicate {
   public:
    explicit NoDuplicate(MPI_Comm parent);
    NoDuplicate(const NoDuplicate&) = delete;
    NoDuplicate& operator=(const NoDuplicate&) = delete;
    ~NoDuplicate();

   private:
    MPI_Comm outer_;
  };

  // While it lives, this thread is freeing `comm`. The program's attribute callbacks may still
  // communicate on it, also after the host MPI has deleted our attribute.
  class Freeing {
   public:
    explicit Freeing(const MPI_Comm& comm);
    Freeing(const Freeing&) = delete;
    Freeing& operator=(const Freeing&) = delete;
    ~Freeing();

   private:
    friend Communicator;
    const MPI_Comm& variable_;  // the program's
    std::shared_ptr<Communicator> known_;
    Freeing* outer_;
  };

  // MPI_COMM_NULL once the program has freed it.
  [[nodiscard]] MPI_Comm handle() const { return handle_; }
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool has(int peer) const { return peer >= 0 && peer < size_; }

  // These five are worked out on first use. For the first three that must come before it is freed.
  client::Group& group();
  const policy::Placement& placement();
  const Neighbors& neighbors();
  uint32_t world_rank(int peer);
  bool is_on_other_host(int peer);

  // Whether an empty message between this rank and `peer`, which may be any, comes with a note.
  bool may_hear_marker(int peer) {
    return has_notes && (peer == Envelope::kAny ? runtime.hosts > 1 : is_on_other_host(peer));
  }
  // The same for a message that has come.
  bool has_note(const MPI_Status& status) {
    return has_notes && bytes_in(status) == 0 && is_on_other_host(status.MPI_SOURCE);
  }

  Runtime& runtime;
  // Whether empty messages between nodes come with notes, which is the same on all members.
  bool has_notes;
  // False if this rank must send no marker.
  bool offloads_sends = true;
  // A message is counted and posted to the host MPI under the runtime's lock, so both see one
  // order.
  Tallies sent;
  ReceiveCounts received;
  std::map<policy::SeriesKey, policy::Series> routes_of_sends;  // a sender decides alone
  policy::RouteTable routes;
  const std::shared_ptr<Ledger> ledger;

 private:
  static int on_duplicate(MPI_Comm parent, int key, void* extra, void* value, void* copy,
                          int* flag);
  static int on_free(MPI_Comm comm, int key, void* value, void* extra);
  void bind(MPI_Comm comm);

  uint64_t tag_;
  uint64_t children_ = 0;
  std::atomic<uint64_t> collectives_ = 0;
  std::atomic<MPI_Comm> handle_{MPI_COMM_NULL};
  int rank_ = 0;
  int size_ = 0;
  std::optional<client::Group> group_;
  std::optional<policy::Placement> placement_;
  std::optional<Neighbors> neighbors_;
  std::vector<int> world_ranks_;  // MPI_UNDEFINED where not yet asked for
};

inline Envelope envelope_of(const MPI_Status& status) {
  return {status.MPI_SOURCE, status.MPI_TAG};
}

inline int source_of(const Envelope& pattern) {
  return pattern.peer == Envelope::kAny ? MPI_ANY_SOURCE : pattern.peer;
}

inline int tag_of(const Envelope& pattern) {
  return pattern.tag == Envelope::kAny ? MPI_ANY_TAG : pattern.tag;
}

// The rank in MPI_COMM_WORLD of each member; MPI_UNDEFINED for one from another world.
std::vector<int> world_ranks(MPI_Comm comm);

// A tag that depends on both numbers and is, in practice, unlike any other.
uint64_t derive_tag(uint64_t parent, uint64_t index);

}  // namespace dpuo::mpi
