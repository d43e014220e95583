#pragma once

#include <unordered_map>

#include "common/protocol/messages.hpp"
#include "common/ucx/endpoint.hpp"

namespace dpuo::daemon {

// The daemon's end of the thread path: transfers that a thread in the rank makes on request.
class MemoryRequests {
 public:
  MemoryRequests(uint64_t cookie, uint32_t rank) : cookie_(cookie), rank_(rank) {}

  // Writes `from` to the address and reads `into` from it. Completes when the rank has done both.
  void submit(ucx::Endpoint& endpoint, uint64_t address, std::span<const char> from,
              std::span<char> into, ucx::Completion done);
  void take_reply(const MemoryHeader& header, const ucx::Arrival& arrival);

 private:
  struct Open {
    std::string header;
    std::span<char> into;
    ucx::Completion done;
    bool sent = false;
    bool answered = false;
  };

  void finish(uint64_t ticket, ucs_status_t status);

  uint64_t cookie_;
  uint32_t rank_;
  uint64_t next_ticket_ = 0;
  std::unordered_map<uint64_t, Open> open_;  // bounded by the chunks under way
};

}  // namespace dpuo::daemon
