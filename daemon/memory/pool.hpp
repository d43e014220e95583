#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "daemon/engine/flow.hpp"

namespace dpuo::daemon {

inline constexpr size_t kBufferBytes = size_t{128} << 10;
inline constexpr size_t kMinPoolBytes = kBufferBytes * kMaxBuffersPerChunk * (kMaxLevel + 1);
inline constexpr size_t kMaxPoolBytes = size_t{64} << 30;

// All the payload memory of a daemon.
//
// Why it cannot deadlock: a chunk takes its buffers only when its senders have offered it and its
// receiver has granted it, so it then waits for no rank, only for flows of lower levels to get
// buffers. Each level leaves enough for one chunk of every level below it. Buffers that do wait for
// a rank are set aside, and only out of what the smallest pool would not have.
class Pool {
 public:
  struct GiveBack {
    void operator()(char* buffer) const;
    Pool* pool;
  };
  using SetAside = std::unique_ptr<char, GiveBack>;

  // Throws Errc::invalid. Pages are touched only when first used.
  explicit Pool(size_t bytes);
  ~Pool();
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  [[nodiscard]] bool can_take(size_t count, uint32_t level) const {
    return free_.size() >= count + size_t{level} * kMaxBuffersPerChunk;
  }
  char* take();
  void give_back(char* buffer) { free_.push_back(buffer); }
  // For data that waits for a late rank. Empty unless there is room for all.
  std::vector<SetAside> set_aside(size_t count);

  [[nodiscard]] std::span<char> memory() const { return memory_; }
  [[nodiscard]] bool unused() const { return free_.size() == memory_.size() / kBufferBytes; }
  // Returns the pages to the system. Only while unused(), and not registered.
  void trim();

 private:
  std::span<char> memory_;
  std::vector<char*> free_;  // a stack, so that the buffers in use stay few and in the cache
  size_t room_aside_ = 0;
};

}  // namespace dpuo::daemon
