#pragma once

#include <string>

namespace dpuo::launcher {

// Joins standard input and output to this DPU's agent, starting one if none runs. The agent is
// another process, so that the daemons outlive a broken ssh connection.
void run_relay(const std::string& config_path);

}  // namespace dpuo::launcher
