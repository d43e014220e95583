#pragma once

#include "launcher/host/job_table.hpp"
#include "launcher/host/plan.hpp"

namespace dpuo::launcher {

// In seconds.
uint32_t start_time_limit(const SiteConfig& site, const Plan& plan);

// Has each DPU's agent start the daemons unless they run, and writes the ranks' files. Takes the
// instance from the starting phase to ready or failed. Call it without the table's mutex.
void start_instance(JobTable& table, Job& job, HeldInstance& instance, const Site& site,
                    const Plan& plan);

// These two need the table's mutex. The first returns false if a start is under way; else the
// caller must go on to start_instance(). The second waits for that, and throws its failure.
bool claim_start(HeldInstance& instance);
void await_start(JobTable& table, std::unique_lock<std::mutex>& lock, const HeldInstance& instance);

}  // namespace dpuo::launcher
