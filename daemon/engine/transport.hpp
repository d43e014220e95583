#pragma once

#include <memory>
#include <span>

#include "common/protocol/messages.hpp"
#include "common/ucx/host_range.hpp"
#include "daemon/engine/flow.hpp"

namespace dpuo::daemon {

struct Chunk;

// A local rank's two windows in one operation. The transport hands each transfer that it starts
// back to Executor::finished(), which it may do at once.
class RankBuffers {
 public:
  virtual ~RankBuffers() = default;
  [[nodiscard]] virtual uint64_t size(Side side) const = 0;
  virtual void get(Side side, uint64_t offset, std::span<char> into, Chunk& chunk) = 0;
  // Finishes when the bytes are in the rank's memory.
  virtual void put(Side side, uint64_t offset, std::span<const char> from, Chunk& chunk) = 0;
  // Whether lend() is worth a try.
  [[nodiscard]] virtual bool is_exported(Side /*side*/) const { return false; }
  // Those bytes, for the network to read or write where they are. Nothing if they must be staged.
  virtual std::optional<ucx::HostRange> lend(Side /*side*/, Extent /*part*/, bool /*to_write*/) {
    return std::nullopt;
  }
  // The rank's part of the operation is done.
  virtual void complete() = 0;
  // It ends without having moved anything.
  virtual void withdraw() = 0;

  uint64_t message_length = 0;  // set for a receive once it is matched
};

// What a local rank has started.
struct Post {
  std::shared_ptr<const Operation> call;
  std::unique_ptr<RankBuffers> buffers;
};

// The other daemons of a session. Offers and announcements to one of them arrive in order.
class Network {
 public:
  virtual ~Network() = default;
  // A flow depends on this service from now on.
  virtual void need(uint32_t service) = 0;
  virtual void announce(uint32_t service, const Announcement& announcement) = 0;
  virtual void offer(uint32_t service, const Offer& offer) = 0;
  virtual void grant(uint32_t service, const Grant& grant) = 0;
  // Finishes when `data` may be reused.
  virtual void send(uint32_t service, const StreamId& stream, uint64_t index,
                    std::span<const char> data, Chunk& chunk) = 0;
  virtual void send_unstaged(uint32_t service, const StreamId& stream, uint64_t index,
                             const ucx::HostRange& data, Chunk& chunk) = 0;
};

}  // namespace dpuo::daemon
