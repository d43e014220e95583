#pragma once

#include "common/sys/settings.hpp"
#include "config/defaults.hpp"

// agent.toml, on the DPU. docs/configuration.md describes each key.
namespace dpuo {

inline constexpr const char* kAgentStateFolder = "/run/dpu-offload-agent";

struct AgentConfig {
  std::string listen;  // empty: all addresses
  uint16_t port = kAgentPort;
  std::string key_file = kHostKeyPath;
  bool run_as_job = false;
  // A stretch that neither Debian, Red Hat nor systemd hands out.
  uint32_t first_uid = 60600;
  uint32_t last_uid = 60999;
  uint32_t grace_s = 30;
  uint64_t memory_max = uint64_t{2} << 30;
  std::string metrics_file = std::string(kAgentStateFolder) + "/metrics.prom";
  std::string log_levels = "info";

  uint64_t pool_bytes = uint64_t{64} << 20;
  bool unstaged = false;
  std::string daemon_log_levels = "info";
  Settings ucx;
  Settings services;  // name and program of each site service that may run

  // Both throw Errc::invalid with "FILE:LINE: cause".
  static AgentConfig parse(std::string_view content, const std::string& path);
  static AgentConfig load(const std::string& path);
};

}  // namespace dpuo
