#pragma once

#include "launcher/host/job_table.hpp"
#include "launcher/host/plan.hpp"

// Enters jobs and their instances into the table. These need its mutex.
namespace dpuo::launcher {

// The step's job, which is new or has now learned what the step knows.
std::shared_ptr<Job> admit_job(JobTable& table, const Step& step);

// The instance that the plan names. A new one has no daemons yet, and throws if it has no place.
// `sender` is the process that a step's own daemons end with.
std::shared_ptr<HeldInstance> admit_instance(const JobTable& table, Job& job, const Step& step,
                                             const SiteConfig& site, const Plan& plan,
                                             pid_t sender);

}  // namespace dpuo::launcher
