#pragma once

#include "launcher/host/job_table.hpp"

// Call these without the table's mutex.
namespace dpuo::launcher {

// How often Slurm is asked about a job that shows no sign of life, in case its epilog was missed.
inline constexpr std::chrono::seconds kSlurmCheckInterval{300};

void end_job(JobTable& table, uint32_t id);

// Ends one instance of a job that goes on.
void end_instance(JobTable& table, uint32_t id, const std::string& folder);

// Daemons that cannot be reached end with their lease, unless repeat_stops reaches them before.
void stop_daemons(JobTable& table, Job& job, HeldInstance& instance);
void repeat_stops(JobTable& table);

// Ends what should have ended by now but was never reported: the instances of steps that have
// died, and the jobs that Slurm no longer runs.
void end_abandoned(JobTable& table);

using Instances = std::vector<std::shared_ptr<HeldInstance>>;

// This one needs the mutex. Before a step takes the instance of this name: takes it out of the job
// if it is provisional, unless it `will_do`. The caller passes the result to stop_and_count().
Instances settle_provisional(JobTable& table, Job& job, const std::string& name, bool will_do);
void stop_and_count(JobTable& table, Job& job, const Instances& instances);

}  // namespace dpuo::launcher
