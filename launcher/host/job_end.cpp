#include "launcher/host/job_end.hpp"

#include <algorithm>

#include "common/sys/file.hpp"
#include "common/sys/log.hpp"
#include "common/sys/parallel.hpp"
#include "common/sys/proc_info.hpp"
#include "launcher/host/accounting.hpp"
#include "launcher/host/programs/runs.hpp"
#include "launcher/host/slurm_state.hpp"

namespace dpuo::launcher {
namespace {

using namespace std::chrono_literals;

// The epilog waits for this, and the node for the epilog. The agent kills after 1 s.
constexpr auto kStopTime = 2500ms;
// Daemons that never served have no counters to fetch, so a silent agent is not worth that wait.
constexpr auto kSignOfLifeTime = 500ms;

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
}

// Needs the mutex.
Instances withdraw(JobTable& table, Job& job,
                   const std::function<bool(const HeldInstance&)>& pick) {
  Instances taken;
  std::erase_if(job.instances, [&](const auto& entry) {
    if (!pick(*entry.second)) return false;
    entry.second->phase = HeldInstance::Phase::ended;
    if (!job.ended) remove_tree(instance_folder(job, entry.first));
    taken.push_back(entry.second);
    return true;
  });
  table.changed.notify_all();
  return taken;
}

bool owner_died(const HeldInstance& instance) {
  return instance.owner_pid != 0 && !still_runs(instance.owner_pid, instance.owner_started);
}

}  // namespace

void stop_daemons(JobTable& table, Job& job, HeldInstance& instance) {
  in_parallel(instance.placements.size(), [&](size_t i) {
    Placement& placement = instance.placements[i];
    std::unique_lock lock(table.mutex);
    if (!placement.contacted) return;
    const bool has_served = !instance.node.dpus.empty();
    lock.unlock();
    try {
      const std::shared_ptr<AgentLink> link = table.links.get(placement.agent);
      if (!has_served) link->call(to_frame(AgentQuery{}), kSignOfLifeTime);
      const Frame request = to_frame(StopInstance{placement.id});
      auto report = link->call(request, kStopTime).as<InstanceReport>();
      lock.lock();
      if (report.state != InstanceState::unknown) absorb(job, placement, std::move(report));
    } catch (const Error& error) {
      log_warning("job", "job {}: its daemons are left to their lease: {}", job.id, error.what());
      if (!lock) lock.lock();
      table.owed_stops.insert({placement.id, {placement.agent}});
    }
  });
}

void stop_and_count(JobTable& table, Job& job, const Instances& instances) {
  in_parallel(instances.size(), [&](size_t i) { stop_daemons(table, job, *instances[i]); });
  const std::lock_guard lock(table.mutex);
  for (const auto& instance : instances) {
    add_once(job.services, instance->service);
    for (const Placement& placement : instance->placements) {
      add_once(job.dpus, placement.agent.dpu);
      job.usage += placement.usage();
      if (instance->name == kProgramsInstance) job.dpu_program_cpu_ms += placement.usage().cpu_ms;
    }
  }
}

void repeat_stops(JobTable& table) {
  std::vector<std::pair<std::string, OwedStop>> owed;
  {
    const std::lock_guard lock(table.mutex);
    std::erase_if(table.owed_stops, [](const auto& entry) {
      return entry.second.given_up.passed() || entry.second.answers_to_doubt == 0;
    });
    owed.assign(table.owed_stops.begin(), table.owed_stops.end());
  }
  in_parallel(owed.size(), [&](size_t i) {
    const std::string& id = owed[i].first;
    try {
      const Frame answer =
          table.links.get(owed[i].second.agent)->call(to_frame(StopInstance{id}), kStopTime);
      const bool stopped = answer.as<InstanceReport>().state != InstanceState::unknown;
      const std::lock_guard lock(table.mutex);
      int& doubts = table.owed_stops.at(id).answers_to_doubt;
      doubts = stopped ? 0 : doubts - 1;
    } catch (const Error& error) {
      log_debug("job", "a stop is still owed: {}", error.what());
    }
  });
}

void end_job(JobTable& table, uint32_t id) {
  std::unique_lock lock(table.mutex);
  const std::shared_ptr<Job> job = table.find(id);
  if (!job) return;
  job->ended = true;
  table.jobs.erase(id);
  remove_tree(job_folder(id));
  const auto end_instances = [&](bool workspaces_too) {
    const Instances instances = withdraw(table, *job, [&](const HeldInstance& one) {
      return workspaces_too || one.name != kProgramsInstance;
    });
    lock.unlock();
    stop_and_count(table, *job, instances);
    lock.lock();
  };
  if (const std::vector<HeldRun> runs = job->runs; ask_runs_to_end(runs)) {
    table.closing.push_back(job);
    end_instances(false);
    lock.unlock();
    await_runs(runs);
    lock.lock();
    std::erase(table.closing, job);
  }
  end_instances(true);
  const Job final = *job;
  lock.unlock();  // looking up the user's name may be slow
  if ((final.dpus.empty() && final.programs.empty()) || final.probe) return;
  log_info("job", "job {}: ended", id);
  write_accounting_record(final);
}

void end_instance(JobTable& table, uint32_t id, const std::string& folder) {
  std::unique_lock lock(table.mutex);
  const std::shared_ptr<Job> job = table.find(id);
  if (!job) return;
  const Instances instances = withdraw(table, *job, [&](const HeldInstance& one) {
    return instance_folder(*job, one.name) == folder;
  });
  lock.unlock();
  stop_and_count(table, *job, instances);
  lock.lock();
  if (!job->ended) save_job(*job);
}

Instances settle_provisional(JobTable& table, Job& job, const std::string& name, bool will_do) {
  const auto entry = job.instances.find(name);
  if (entry == job.instances.end() || !std::exchange(entry->second->provisional, false)) return {};
  if (!will_do)
    return withdraw(table, job, [&](const HeldInstance& one) { return one.name == name; });
  save_instance(job, *entry->second);
  return {};
}

void end_abandoned(JobTable& table) {
  std::vector<StopDaemons> orphans;
  std::vector<uint32_t> dead_probes;
  std::vector<std::shared_ptr<Job>> doubtful;
  std::unique_lock lock(table.mutex);
  for (const auto& entry : table.jobs) {
    Job& job = *entry.second;
    if (job.probe) {
      if (job.instances.empty() || owner_died(*job.instances.begin()->second)) {
        dead_probes.push_back(job.id);
      }
      continue;
    }
    for (const auto& instance : job.instances) {
      if (!owner_died(*instance.second)) continue;
      orphans.push_back({job.id, instance_folder(job, instance.first)});
    }
    if (process_info(job.last_step_pid)) continue;
    // Without slurmd there will be no epilog, so only Slurm can say when the job is over.
    if (job.slurm_check.passed() || slurmd_pid() == 0) {
      job.slurm_check = kSlurmCheckInterval;
      doubtful.push_back(entry.second);
    }
  }
  lock.unlock();

  for (const StopDaemons& orphan : orphans) end_instance(table, orphan.job, orphan.folder);
  for (const uint32_t probe : dead_probes) end_job(table, probe);
  for (const std::shared_ptr<Job>& job : doubtful) {
    if (!slurm_says_ended(job->id, job->slurm_conf)) continue;
    lock.lock();
    const bool already = job->ended;  // a requeued run may hold the id by now
    lock.unlock();
    if (!already) end_job(table, job->id);
  }
}

}  // namespace dpuo::launcher
