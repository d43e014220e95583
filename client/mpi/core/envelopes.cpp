#include "client/mpi/core/envelopes.hpp"

namespace dpuo::mpi {
namespace {

// Each miss costs two messages to the daemon.
constexpr uint32_t kMaxMisses = 2;
// Settled patterns stay up to here, which saves an allocation for each wildcard receive.
constexpr size_t kPatternsKept = 64;

}  // namespace

Tallies::Tally* Tallies::find(const Envelope& envelope) {
  const auto found = by_key_.find(envelope.key());
  if (found != by_key_.end()) return &found->second;
  return by_key_.size() < limit_ ? &by_key_[envelope.key()] : nullptr;
}

std::optional<uint64_t> ReceiveCounts::next_number(const Envelope& pattern) {
  if (!pattern.is_named()) return std::nullopt;
  for (const int peer : {pattern.peer, Envelope::kAny}) {
    for (const int tag : {pattern.tag, Envelope::kAny}) {
      const auto doubt = doubts_.find(Envelope{peer, tag}.key());
      if (doubt != doubts_.end() && doubt->second > 0) return std::nullopt;
    }
  }
  const Tallies::Tally* tally = tallies_.find(pattern);
  if (tally == nullptr || tally->misses >= kMaxMisses) return std::nullopt;
  return tally->messages;
}

void ReceiveCounts::posted(const Envelope& pattern) {
  if (pattern.is_named()) {
    tallies_.count(pattern);
  } else {
    ++doubts_[pattern.key()];
  }
}

void ReceiveCounts::cancelling(const Envelope& pattern) {
  if (pattern.is_named()) ++doubts_[pattern.key()];
}

void ReceiveCounts::ended(const Envelope& pattern, bool was_cancelling,
                          const std::optional<Envelope>& got) {
  if (!pattern.is_named()) {
    settle(pattern);
    if (got) tallies_.count(*got);
  } else if (was_cancelling) {
    settle(pattern);
    Tallies::Tally* tally = got ? nullptr : tallies_.find(pattern);
    if (tally != nullptr) --tally->messages;
  }
}

void ReceiveCounts::settle(const Envelope& pattern) {
  const auto doubt = doubts_.find(pattern.key());
  if (--doubt->second == 0 && doubts_.size() > kPatternsKept) doubts_.erase(doubt);
}

void ReceiveCounts::note_marker(const Envelope& got) {
  if (Tallies::Tally* tally = tallies_.find(got)) *tally = {tally->messages};
}

void ReceiveCounts::note_ordinary(const Envelope& got, bool had_early_half) {
  Tallies::Tally* tally = tallies_.find(got);
  if (tally == nullptr) return;
  tally->was_ordinary = true;
  if (had_early_half) ++tally->misses;
}

bool ReceiveCounts::was_ordinary(const Envelope& envelope) {
  const Tallies::Tally* tally = tallies_.find(envelope);
  return tally != nullptr && tally->was_ordinary;
}

}  // namespace dpuo::mpi
