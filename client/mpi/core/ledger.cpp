#include "client/mpi/core/ledger.hpp"

namespace dpuo::mpi {
namespace {

constexpr size_t kRemembered = 16;

}  // namespace

std::pair<uint64_t, uint64_t> bytes_with(const Operation& operation, uint32_t peer) {
  if (operation.traits().sizes != Sizes::pairwise) return {0, 0};
  const bool swaps = operation.in_place && operation.traits().in_place == InPlace::swap;
  return {(swaps ? operation.recv : operation.send).of(peer).bytes, operation.recv.of(peer).bytes};
}

void Ledger::add_offloaded(uint64_t sequence, std::shared_ptr<const Operation> operation) {
  const std::lock_guard lock(mutex_);
  if (offloaded_.size() == kRemembered) {
    remembered_from_ = offloaded_.front().sequence + 1;
    offloaded_.pop_front();
  }
  offloaded_.push_back({sequence, std::move(operation)});
}

bool Ledger::contradicts(const Expectation& expectation) const {
  if (expectation.sequence >= settled_.load(std::memory_order_acquire)) return false;
  const std::lock_guard lock(mutex_);
  for (const Entry& entry : offloaded_) {
    if (entry.sequence != expectation.sequence) continue;
    return bytes_with(*entry.operation, expectation.rank) !=
           std::pair(expectation.receives, expectation.sends);
  }
  return expectation.sequence >= remembered_from_;
}

}  // namespace dpuo::mpi
