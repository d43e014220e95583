#pragma once

#include "launcher/host/job_table.hpp"
#include "launcher/host/plan.hpp"

// A job that did not ask gets its daemons only when a rank needs them.
namespace dpuo::launcher {

// Notes what to start then. Returns false if another step of the job has asked for these daemons.
// This and the next need the table's mutex.
bool defer(Job& job, const Step& step, const Plan& plan);
void stop_deferring(Job& job, const std::string& name);

// Starts or checks the daemons that a job of this user got without asking. Returns once they serve.
// Waits only briefly for a DPU that has already kept a job waiting in vain.
void start_deferred(JobTable& table, const std::string& folder, uint32_t uid);

}  // namespace dpuo::launcher
