#pragma once

#include "launcher/protocol/agent_messages.hpp"

namespace dpuo::launcher {

struct Metrics {
  uint64_t launches = 0;
  Usage total;
  uint64_t instances = 0;
  uint64_t daemons = 0;
  uint64_t memory_bytes = 0;
  // Of users' own programs:
  uint64_t workspaces = 0;
  uint64_t workspaces_opened = 0;
  uint64_t program_processes = 0;
  uint64_t program_memory_bytes = 0;
  uint64_t program_cpu_ms = 0;
};

// In Prometheus's text format.
std::string format_metrics(const Metrics& metrics);

}  // namespace dpuo::launcher
