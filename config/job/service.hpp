#pragma once

#include <string>
#include <vector>

#include "common/sys/settings.hpp"
#include "config/defaults.hpp"

// A kind of daemon that a job can ask for: the built-in one, or one that the site declares.
namespace dpuo {

enum class ServiceKind : uint8_t { builtin, plain, v1 };

struct Service {
  std::string name = kBuiltinService;
  ServiceKind kind = ServiceKind::builtin;
  std::vector<std::string> command;
  Settings environment;
  uint16_t rank_port = 0;  // of the first process; 0: the DPU chooses
  uint16_t peer_port = 0;
  uint32_t timeout_s = 0;  // to become ready; 0: as LinkSettings
  void fields(auto& io) { io(name, kind, command, environment, rank_port, peer_port, timeout_s); }
};

}  // namespace dpuo
