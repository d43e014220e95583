#pragma once

#include <condition_variable>
#include <mutex>

#include "launcher/host/job.hpp"
#include "launcher/host/site_cache.hpp"

namespace dpuo::launcher {

// A stop that its agent has not answered.
struct OwedStop {
  AgentAddress agent;
  Deadline given_up = std::chrono::minutes(10);
  // An agent that wakes may get to a start that we gave up only after our stop.
  int answers_to_doubt = 3;
};

// The launcher's state. `mutex` guards the jobs and all that they hold, and is never held while
// waiting for a DPU or for Slurm. The functions here need it held.
struct JobTable {
  std::mutex mutex;
  std::condition_variable changed;  // an instance has left the starting phase
  std::map<uint32_t, std::shared_ptr<Job>> jobs;
  // Jobs that have ended, and keep their workspaces until the files of their runs are back.
  std::vector<std::shared_ptr<Job>> closing;
  std::optional<uint32_t> keep_logs_hours;  // unknown until a site config has been read
  // Set while the last start of the built-in daemons, for whichever job, was slow and failed.
  std::optional<Failure> slow_failure;
  std::map<std::string, OwedStop> owed_stops;  // by the placement's id
  LinkPool links;
  SiteCache sites;

  // Null if the job is not here.
  [[nodiscard]] std::shared_ptr<Job> find(uint32_t id) const;
  // Those that are closing too.
  [[nodiscard]] std::vector<std::shared_ptr<Job>> all() const;
};

// Takes over the jobs that an earlier launcher left on disk, and removes records that are damaged.
// That launcher may write them after this one has started, so once is not enough.
void adopt_jobs(JobTable& table);
void save_jobs(const JobTable& table);

// Takes in an agent's report: counters, log and failure.
void absorb(Job& job, Placement& placement, InstanceReport report);
void note_trouble(Job& job, Placement& placement, const std::string& text);

}  // namespace dpuo::launcher
