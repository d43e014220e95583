#pragma once

#include <vector>

#include "common/sys/fd.hpp"
#include "spank/slurm.hpp"

// A step with --dpu-run must last until the program's files are back, and fail if the program does.
// No callback can change a task's exit status, so the process that Slurm made stays as a
// *shepherd*, and the task runs in its child. `links` lead to the supervisors.
namespace dpuo::spank {

inline constexpr const char* kSupervisorLost = "its supervisor on this node has gone";

// Returns in the child only.
void fork_under_shepherd(const Call& call, std::vector<Fd> links);

// For a task whose program failed before it was ready.
[[noreturn]] void end_unstarted_task(const Call& call, std::vector<Fd> links);

}  // namespace dpuo::spank
