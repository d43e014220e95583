#pragma once

#include "spank/slurm.hpp"

// The --dpu-offload option, on its way from the user to the prolog and the steps.
namespace dpuo::spank {

// In a step that asks: its allocation's tasks on each node, as "4(x2),3".
inline constexpr const char* kJobTasksVariable = "SLURM_DPU_OFFLOAD_JOB_TASKS";

void register_option(const Call& call);

// In srun, sbatch and salloc: checks the value and passes it on. The command line wins over
// SLURM_DPU_OFFLOAD, and that over what an enclosing job was given.
void submit_option(const Call& call);

// Both give unchecked text, and nothing if the job did not use the option.
std::optional<std::string> prolog_option(const Call& call);
std::optional<std::string> step_option(const Call& call);

}  // namespace dpuo::spank
