#pragma once

#include "config/site/agent_config.hpp"

namespace dpuo::launcher {

// Holds the endpoint file of an instance that runs a site's service.
inline std::string instance_folder(const std::string& id) {
  return std::string(kAgentStateFolder) + "/instances/" + id;
}

}  // namespace dpuo::launcher
