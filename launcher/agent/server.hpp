#pragma once

#include "config/site/agent_config.hpp"

namespace dpuo::launcher {

enum class AgentMode {
  resident,   // listens for TLS until it is told to stop
  on_demand,  // serves only ssh relays, and ends when it has nothing to do
};

void run_agent(const AgentConfig& config, AgentMode mode);

}  // namespace dpuo::launcher
