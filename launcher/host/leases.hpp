#pragma once

#include <functional>

#include "launcher/host/job_table.hpp"

// Call these without the table's mutex.
namespace dpuo::launcher {

// Sends each DPU its heartbeat from a thread of its own, so that a dead one holds up no other.
void renew_leases(JobTable& table);

// Fetches fresh counters, logs and states for the chosen jobs, and waits for them.
void refresh(JobTable& table, const std::function<bool(const Job&)>& chosen);

// What has befallen an instance's daemons and has not been told yet; empty if nothing.
std::string untold_trouble(JobTable& table, uint32_t job, const std::string& folder);

}  // namespace dpuo::launcher
