#pragma once

#include <algorithm>
#include <atomic>
#include <memory>

namespace dpuo::mpi {

// Bytes that requests share. Each takes at least `least`, which also bounds their number.
class Budget {
 public:
  // Its bytes go back when it is destroyed, in any thread.
  using Share = std::shared_ptr<const void>;

  Budget(uint64_t bytes, uint64_t least) : left_(bytes), least_(least) {}

  // Null if there is no room. Not for two threads at once.
  Share take(uint64_t bytes) {
    bytes = std::max(bytes, least_);
    if (bytes > left_) return nullptr;
    left_ -= bytes;
    return {this, [this, bytes](const void* /*self*/) { left_ += bytes; }};
  }

 private:
  std::atomic<uint64_t> left_;
  uint64_t least_;
};

}  // namespace dpuo::mpi
