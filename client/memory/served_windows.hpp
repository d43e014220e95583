#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "client/memory/served_buffer.hpp"

namespace dpuo::client {

// Gives ServedBuffers addresses that no memory of a process has, so that the daemon can treat them
// like any window without a key. Any thread may call it.
class ServedWindows {
 public:
  struct Closer {
    ServedWindows* windows;
    uint64_t address;
    void operator()(const ServedBuffer* /*buffer*/) const { windows->close(address); }
  };
  // Keeps a window open and its buffer alive. It must not outlive this object.
  using Lease = std::unique_ptr<const ServedBuffer, Closer>;

  // The window shows `bytes` of the buffer from offset `first`.
  Lease open(std::shared_ptr<const ServedBuffer> buffer, int64_t first, uint64_t bytes);
  static uint64_t address_of(const Lease& lease) { return lease.get_deleter().address; }
  static bool is_made_up(uint64_t address) { return address >= kFirstAddress; }

  // These throw Errc::protocol unless all of the range lies in one open window.
  void read(uint64_t address, std::span<char> into) const;
  void write(uint64_t address, std::span<const char> from) const;

 private:
  static constexpr uint64_t kFirstAddress = uint64_t{1} << 63;

  struct Part {
    std::shared_ptr<const ServedBuffer> buffer;
    uint64_t offset;
    uint64_t bytes;
  };

  void close(uint64_t address);
  [[nodiscard]] Part find(uint64_t address, uint64_t bytes) const;

  mutable std::mutex mutex_;
  std::unordered_map<uint64_t, Part> open_;  // by address
  uint64_t last_address_ = 0;
};

}  // namespace dpuo::client
