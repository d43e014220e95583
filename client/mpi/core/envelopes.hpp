#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>

// Numbers the messages of one communicator by peer and tag, large and small alike. MPI matches them
// in that order, so a receive that knows its number can meet its send on the DPUs before the host
// MPI has matched either. This file knows nothing of MPI.
namespace dpuo::mpi {

struct Envelope {
  static constexpr int kAny = -1;

  [[nodiscard]] bool is_named() const { return peer != kAny && tag != kAny; }
  [[nodiscard]] bool covers(const Envelope& message) const {
    return (peer == kAny || peer == message.peer) && (tag == kAny || tag == message.tag);
  }
  [[nodiscard]] uint64_t key() const {
    return uint64_t{static_cast<uint32_t>(peer)} << 32 | static_cast<uint32_t>(tag);
  }
  bool operator==(const Envelope&) const = default;

  int peer = kAny;
  int tag = kAny;
};

inline constexpr size_t kMaxCountedEnvelopes = 65536;

// An envelope that finds the table full is never counted, so no count is ever wrong.
class Tallies {
 public:
  struct Tally {
    uint64_t messages = 0;
    uint32_t misses = 0;        // ordinary messages in a row that came for a half on the DPU
    bool was_ordinary = false;  // the last message for a large receive
  };

  explicit Tallies(size_t limit = kMaxCountedEnvelopes) : limit_(limit) {}

  // Null if it is not counted.
  Tally* find(const Envelope& envelope);
  void count(const Envelope& envelope) {
    if (Tally* tally = find(envelope)) ++tally->messages;
  }

 private:
  size_t limit_;
  std::unordered_map<uint64_t, Tally> by_key_;
};

// The receiving side. A receive with a wildcard, or one that is being cancelled, puts the numbers
// of the envelopes that it covers in doubt until it has ended.
class ReceiveCounts {
 public:
  explicit ReceiveCounts(size_t limit = kMaxCountedEnvelopes) : tallies_(limit) {}

  // The number of the message that a receive posted now would get. Nothing if that is in doubt, or
  // if this envelope has lately brought only ordinary messages.
  std::optional<uint64_t> next_number(const Envelope& pattern);

  void posted(const Envelope& pattern);
  void cancelling(const Envelope& pattern);
  // `got` is nothing if the receive was cancelled.
  void ended(const Envelope& pattern, bool was_cancelling, const std::optional<Envelope>& got);
  // For a message that was taken at once: by a blocking receive or a matched probe.
  void taken(const Envelope& got) { tallies_.count(got); }

  void note_marker(const Envelope& got);
  void note_ordinary(const Envelope& got, bool had_early_half);
  bool was_ordinary(const Envelope& envelope);

 private:
  void settle(const Envelope& pattern);

  Tallies tallies_;
  std::unordered_map<uint64_t, uint64_t> doubts_;  // by pattern
};

}  // namespace dpuo::mpi
