#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>

#include "common/operation/operation.hpp"

namespace dpuo::mpi {

// What a rank expects of another in one collective, from the asker's side.
struct Expectation {
  uint64_t communicator = 0;  // its tag
  uint64_t sequence = 0;
  uint32_t rank = 0;  // the asker's, in the communicator
  // The bytes that the DPUs move between the two, in a pairwise kind.
  uint64_t sends = 0;
  uint64_t receives = 0;
  void fields(auto& io) { io(communicator, sequence, rank, sends, receives); }
};

// The bytes that a pairwise operation sends to a peer and receives from it; 0 in any other kind.
std::pair<uint64_t, uint64_t> bytes_with(const Operation& operation, uint32_t peer);

// Which of a communicator's last collectives this rank gave to the DPU. Any thread may read it.
class Ledger {
 public:
  // The first comes before the second, which is all that a call on the host pays for.
  void add_offloaded(uint64_t sequence, std::shared_ptr<const Operation> operation);
  void settle(uint64_t sequence) { settled_.store(sequence + 1, std::memory_order_release); }

  // False also if this rank has not made that call yet, or has forgotten it.
  [[nodiscard]] bool contradicts(const Expectation& expectation) const;

 private:
  struct Entry {
    uint64_t sequence;
    std::shared_ptr<const Operation> operation;
  };

  std::atomic<uint64_t> settled_ = 0;
  mutable std::mutex mutex_;
  std::deque<Entry> offloaded_;
  uint64_t remembered_from_ = 0;
};

}  // namespace dpuo::mpi
