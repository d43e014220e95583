// Slurm holds Ctrl-C and scancel back until a prolog has ended, and a task that waits does not. So
// the daemons start in the background, unless the site has asked to hold batch scripts for them.
#include "launcher/host/prolog.hpp"

#include <future>
#include <thread>

#include "common/text/text.hpp"
#include "launcher/doctor/slurm_files.hpp"
#include "launcher/host/slurm_state.hpp"
#include "launcher/host/step_start.hpp"

namespace dpuo::launcher {
namespace {

// A usual start takes less, and so costs the controller no call.
constexpr std::chrono::seconds kCancelCheckInterval{1};

bool defers_batch_scripts(const Step& step) {
  const std::string path = step.slurm_conf.empty() ? find_slurm_conf() : step.slurm_conf;
  return lower_case(slurm_setting(path, "PrologFlags")).find("deferbatch") != std::string::npos;
}

Decision start_in_background(JobTable& table, const Step& step) {
  std::promise<Decision> promise;
  std::future<Decision> decision = promise.get_future();
  std::thread([&table, step, promise = std::move(promise)]() mutable {
    bool decided = false;
    try {
      begin_step(table, step, 0, [&](const Decision& made) {
        promise.set_value(made);
        decided = true;
      });
    } catch (const std::exception&) {
      if (!decided) promise.set_exception(std::current_exception());
    }
  }).detach();
  return decision.get();
}

void await_start_or_cancel(JobTable& table, const Step& step, const std::string& folder) {
  const Deadline deadline = kScriptPatience;
  const auto is_over = [&] {
    const std::shared_ptr<Job> job = table.find(step.job);
    const std::shared_ptr<HeldInstance> instance = job ? find_instance(*job, folder) : nullptr;
    return !instance || instance->phase != HeldInstance::Phase::starting;
  };
  do {
    std::unique_lock lock(table.mutex);
    if (table.changed.wait_for(lock, kCancelCheckInterval, is_over)) return;
  } while (!deadline.passed() && !slurm_says_ended(step.job, step.slurm_conf));
}

}  // namespace

void prepare_job(JobTable& table, Step step) {
  // A step asks Slurm itself. A prolog does not, since a crash there would drain the node.
  if (tell_needs(table, step).job_facts) ask_job_facts(step);
  const Decision decision = start_in_background(table, step);
  if (decision.outcome == Outcome::start && defers_batch_scripts(step)) {
    await_start_or_cancel(table, step, decision.folder);
  }
}

}  // namespace dpuo::launcher
