#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

// The files of an instance that runs a site's service.
namespace dpuo::launcher {

// Holds the service's endpoint file.
std::string instance_folder(const std::string& id);

// A process dies with the agent, but its children do not. This lets the next agent find them.
void record_process_group(const std::string& id, pid_t group, uint32_t uid);

// Ends and removes what an agent that was killed has left.
void clear_instance_folders();

}  // namespace dpuo::launcher
