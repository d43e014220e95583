#include "launcher/host/step_start.hpp"

#include "common/sys/log.hpp"
#include "common/sys/socket.hpp"
#include "launcher/host/admission.hpp"
#include "launcher/host/deferred.hpp"
#include "launcher/host/instance_start.hpp"
#include "launcher/host/job_end.hpp"

namespace dpuo::launcher {
namespace {

// Adds what earlier steps of the job have told, so that Slurm is asked at most once.
void recall_facts(JobTable& table, Step& step) {
  const std::lock_guard lock(table.mutex);
  const std::shared_ptr<Job> job = table.find(step.job);
  if (!job || job->uid != step.uid) return;
  if (step.partition.empty()) step.partition = job->partition;
  if (step.job_nodes.empty()) step.job_nodes = job->nodes;
}

// An old job whose epilog never came, and whose id has come round again.
void end_namesake(JobTable& table, const Step& step) {
  std::unique_lock lock(table.mutex);
  const std::shared_ptr<Job> job = table.find(step.job);
  if (!job || job->uid == step.uid) return;
  lock.unlock();
  end_job(table, step.job);
}

Profile profile_for(const SiteConfig& config, Outcome outcome) {
  try {
    if (outcome == Outcome::start || outcome == Outcome::advise) return config.load_profile();
  } catch (const Error& error) {
    if (outcome == Outcome::start) throw;
    log_warning("config", "advice goes without a prediction: {}", error.what());
  }
  return {};
}

}  // namespace

void meet_job(JobTable& table, Step& step) {
  end_namesake(table, step);
  recall_facts(table, step);
}

Needs tell_needs(JobTable& table, Step step) {
  recall_facts(table, step);
  return needs_of(table.sites.get(step.config_path)->config, step, host_name());
}

void begin_step(JobTable& table, Step step, pid_t sender,
                const std::function<void(const Decision&)>& answer) {
  const std::shared_ptr<const Site> site = table.sites.get(step.config_path);
  meet_job(table, step);
  const Plan plan = make_plan(site->config, step, host_name());
  // Read for each step, since it is small and may change while the site config does not.
  const Profile profile = profile_for(site->config, plan.outcome);
  Decision decision{.outcome = plan.outcome,
                    .reason = plan.reason,
                    .options = to_string(plan.options),
                    .min_size_is_builtin = plan.options.min_size_is_builtin,
                    .step_owned = plan.step_owned};
  std::unique_lock lock(table.mutex);
  const auto decide = [&](Outcome outcome) {
    decision.outcome = outcome;
    lock.unlock();
    answer(decision);
  };
  table.keep_logs_hours = site->config.keep_logs_hours;
  if (plan.outcome == Outcome::not_here && !plan.step_owned) return decide(Outcome::not_here);

  // A job without daemons is held too, to remember its partition and to reach its DPUs.
  const std::shared_ptr<Job> job = admit_job(table, step);
  if (step.caller != Caller::prolog) job->last_step_pid = sender;
  if (plan.outcome == Outcome::start || plan.outcome == Outcome::advise)
    save_profile(*job, profile);
  if (plan.outcome != Outcome::start) return decide(plan.outcome);

  decision.folder = instance_folder(*job, plan.name);
  decision.has_endpoint_file = plan.service->has_endpoint_file();
  if (!step.asked && defer(*job, step, plan)) return decide(Outcome::deferred);

  Instances outgrown;
  if (step.caller != Caller::prolog) {
    outgrown = settle_provisional(table, *job, plan.name, /*will_do=*/plan.procs == 1);
  }
  const std::shared_ptr<HeldInstance> instance =
      admit_instance(table, *job, step, site->config, plan, sender);
  stop_deferring(*job, plan.name);
  decision.wait_s = start_time_limit(site->config, plan);
  // Each step checks the daemons once, and its tasks share the result.
  const bool own_turn = claim_start(*instance);
  decide(Outcome::start);
  stop_and_count(table, *job, outgrown);
  if (own_turn) start_instance(table, *job, *instance, *site, plan);
}

Daemons await_daemons(JobTable& table, const AwaitDaemons& request) {
  std::unique_lock lock(table.mutex);
  const std::shared_ptr<Job> job = table.find(request.job);
  const std::shared_ptr<HeldInstance> instance =
      job ? find_instance(*job, request.folder) : nullptr;
  if (!instance) fail(Errc::closed, "the job has ended");

  // The launcher that began this step has died since.
  if (instance->phase == HeldInstance::Phase::unchecked) {
    lock.unlock();
    const std::shared_ptr<const Site> site = table.sites.get(instance->origin.config_path);
    const Plan plan = plan_again(site->config, instance->origin, host_name());
    lock.lock();
    if (instance->phase == HeldInstance::Phase::unchecked && claim_start(*instance)) {
      lock.unlock();
      start_instance(table, *job, *instance, *site, plan);
      lock.lock();
    }
  }
  await_start(table, lock, *instance);
  return {instance->node, instance->dpu_list, instance->for_ranks};
}

}  // namespace dpuo::launcher
