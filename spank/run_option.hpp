#pragma once

#include "config/job/run_request.hpp"
#include "spank/slurm.hpp"

// --dpu-run and its companions, on their way from the user to the tasks.
namespace dpuo::spank {

struct SubmittedRun {
  RunRequest request;
  // For a job's run, whose steps may work elsewhere and have other streams:
  std::string folder;
  std::string job_output;
  void fields(auto& io) { io(request, folder, job_output); }
};

void register_run_options(const Call& call);

// In srun, sbatch and salloc: checks the values and passes them on.
void submit_run();

// As salloc ends: waits for the epilogs, which wait for the files of the job's run.
void await_files_of_allocation(const Call& call);

// In slurmstepd: whether the step has a run of its own, or its job has one.
bool has_run(const Call& call, bool of_job);
// In a task, as the user. Throws if the variable that holds it has been spoilt.
SubmittedRun read_run(const Call& call, bool of_job);
// For the steps that this task starts.
void pass_on_run_of_job(const Call& call, const SubmittedRun& run);

}  // namespace dpuo::spank
