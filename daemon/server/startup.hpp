#pragma once

#include <optional>

#include "common/protocol/daemon_link.hpp"
#include "common/sys/fd.hpp"

namespace dpuo::daemon {

// A daemon's settings, with its ports open.
struct Startup {
  DaemonSetup setup;
  std::vector<Fd> listeners;
  std::string peer_address;  // numeric; empty if peers use the address that the ranks use
  bool unstaged = false;
  Fd agent;  // none if started by hand
};

struct ManualOptions {
  std::optional<std::string> file;
  std::optional<std::string> dpu;
  std::optional<uint32_t> process;
  std::string pool = "64M";
  std::string log_levels = "info";
  bool unstaged = false;
};

// From the agent's first message.
Startup managed_startup(Fd agent);

// From a v1 endpoint file, or from the v1 variables alone.
Startup manual_startup(const ManualOptions& options);

}  // namespace dpuo::daemon
