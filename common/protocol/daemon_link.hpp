#pragma once

#include "common/sys/settings.hpp"
#include "common/wire/message.hpp"

// Between the agent and `dpu-offload-daemon --managed`, on a socket at kDaemonLinkFd. The daemon
// ends when the socket closes. Its standard error is the job's log.
namespace dpuo {

inline constexpr int kDaemonLinkFd = 3;

// The first message. The answer is DaemonReady or a Failure.
struct DaemonSetup {
  static constexpr uint16_t kType = 301;
  std::string dpu;         // this DPU's name, for messages
  std::string job;         // for messages
  std::string address;     // where ranks and peers connect: the DPU's fabric address
  uint16_t rank_port = 0;  // 0: any free port
  uint16_t peer_port = 0;
  std::string secret;  // what a rank must prove that it knows
  uint32_t index = 0;  // of this service process on the DPU
  uint32_t count = 1;
  uint64_t pool_bytes = 0;
  Settings ucx;
  std::string log_levels;
  void fields(auto& io) {
    io(dpu, job, address, rank_port, peer_port, secret, index, count, pool_bytes, ucx, log_levels);
  }
};

// Sent once the ports listen and before UCX starts, since the job's launch waits for it.
struct DaemonReady {
  static constexpr uint16_t kType = 302;
  uint16_t rank_port = 0;
  uint16_t peer_port = 0;  // may equal rank_port
  void fields(auto& io) { io(rank_port, peer_port); }
};

// Sent about once a second. The main loop answers it, so silence shows a frozen daemon.
struct CountersQuery {
  static constexpr uint16_t kType = 303;
  void fields(auto& /*io*/) {}
};

// Totals since the daemon started. The daemon also sends them unasked when a rank detaches.
struct DaemonCounters {
  static constexpr uint16_t kType = 304;
  uint64_t operations = 0;  // collectives and messages completed, one for each rank that it served
  uint64_t bytes = 0;       // read from and written to the ranks' memory
  uint64_t network_bytes = 0;  // sent to daemons on other DPUs
  void fields(auto& io) { io(operations, bytes, network_bytes); }
};

}  // namespace dpuo
