#include "launcher/host/deferred.hpp"

#include <thread>

#include "common/sys/file.hpp"
#include "common/sys/socket.hpp"
#include "common/text/text.hpp"
#include "launcher/host/admission.hpp"
#include "launcher/host/instance_start.hpp"

namespace dpuo::launcher {
namespace {

// The folder is the user's word, so it is only compared.
std::pair<std::shared_ptr<Job>, Step> find_deferred(JobTable& table, const std::string& folder,
                                                    uint32_t uid) {
  const std::lock_guard lock(table.mutex);
  adopt_jobs(table);  // this launcher may have only just started
  for (const auto& job : table.jobs) {
    if (job.second->uid != uid) continue;
    for (const auto& entry : job.second->deferred) {
      if (instance_folder(*job.second, entry.first) == folder) return {job.second, entry.second};
    }
  }
  fail(Errc::not_found, "no job of yours has daemons to start in {}", in_quotes(folder));
}

}  // namespace

bool defer(Job& job, const Step& step, const Plan& plan) {
  if (job.instances.contains(plan.name)) return job.deferred.contains(plan.name);
  // Each step takes the last one's place, so the first to call MPI_Init sizes the daemons.
  const Step kept = settled(step, plan);
  save_deferred(job, plan.name, kept);
  job.deferred[plan.name] = kept;
  return true;
}

void stop_deferring(Job& job, const std::string& name) {
  if (job.deferred.erase(name) > 0)
    remove_tree(instance_folder(job, name) + "/" + kDeferredFileName);
}

void start_deferred(JobTable& table, const std::string& folder, uint32_t uid) {
  const auto found = find_deferred(table, folder, uid);
  const std::shared_ptr<Job> job = found.first;
  const Step& step = found.second;
  const std::shared_ptr<const Site> site = table.sites.get(step.config_path);
  const Plan plan = plan_again(site->config, step, host_name());

  std::unique_lock lock(table.mutex);
  if (job->ended) fail(Errc::closed, "the job has ended");
  const std::shared_ptr<HeldInstance> instance =
      admit_instance(table, *job, step, site->config, plan, 0);
  if (instance->phase != HeldInstance::Phase::starting) {
    // In a thread, since it goes on after we have stopped waiting, and may find the DPU well again.
    std::thread([&table, job, instance, site, plan] {
      start_instance(table, *job, *instance, *site, plan);
    }).detach();
    claim_start(*instance);  // only now, since making a thread can fail
  }
  const auto is_over = [&] { return instance->phase != HeldInstance::Phase::starting; };
  const std::optional<Failure> earlier = table.slow_failure;
  if (earlier && !table.changed.wait_until(lock, instance->slow_from.at(), is_over)) {
    throw Error(earlier->code, earlier->message);
  }
  await_start(table, lock, *instance);
}

}  // namespace dpuo::launcher
