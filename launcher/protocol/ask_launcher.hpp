#pragma once

#include "common/wire/message.hpp"

namespace dpuo::launcher {

// Only root can reach it.
inline constexpr const char* kLauncherSocket = "/run/dpu-offload/launcher.sock";

// Has a launcher that runs another file than `program` hand its jobs over to a new one. A plugin
// calls it only when it has just been loaded, or it might bring an earlier release back.
void replace_other_launcher(const std::string& program);

// Sends one request and returns its answer. `program` is the dpu-offload command, which is started
// as the launcher if none runs.
Frame ask_launcher(const std::string& program, const Frame& request, Deadline deadline);

}  // namespace dpuo::launcher
