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

// The instance that stands for the job's workspaces. It takes a place like any other.
std::shared_ptr<HeldInstance> admit_workspaces(const JobTable& table, Job& job,
                                               const SiteConfig& site, const SiteNode& node);

}  // namespace dpuo::launcher
