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

// Before a step takes the instance of this name: ends it if it is provisional, unless it `will_do`.
void settle_provisional(JobTable& table, uint32_t id, const std::string& name, bool will_do);

}  // namespace dpuo::launcher
