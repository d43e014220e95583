#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "launcher/protocol/plugin_messages.hpp"

// Asks through Slurm's own commands, so that the launcher is not tied to one Slurm release.
namespace dpuo::launcher {

// False in any doubt, as when the controller is down.
bool slurm_says_ended(uint32_t job, const std::string& slurm_conf);

// Fills in the step's partition and job_nodes. Throws if Slurm does not tell them.
void ask_job_facts(Step& step);

// Reads the output of `squeue --format="%A %T"`.
bool squeue_shows_ended(uint32_t job, std::string_view output, bool succeeded);

// 0 if none runs.
pid_t slurmd_pid();

// Looks on the system's path, then beside the running slurmd. Throws Errc::not_found.
std::string find_slurm_program(const std::string& name);

}  // namespace dpuo::launcher
