// Slurm's entry points. Each sends its context to the file that handles it, and lets no exception
// out, since one would kill slurmstepd.

#include "common/sys/last_words.hpp"
#include "common/sys/log.hpp"
#include "spank/installation.hpp"
#include "spank/job_script.hpp"
#include "spank/option.hpp"
#include "spank/run_option.hpp"
#include "spank/run_step.hpp"
#include "spank/step.hpp"

#pragma GCC visibility push(default)
extern "C" {
// In C++ a constant is private unless it is declared extern first.
extern const char plugin_name[];
extern const char plugin_type[];
extern const unsigned plugin_version;
extern const unsigned spank_plugin_version;
SPANK_PLUGIN(dpu_offload, 1)
}
#pragma GCC visibility pop

namespace {

namespace plugin = dpuo::spank;
using plugin::Call;

// For the callbacks whose failure would drain the node: the error goes to Slurm's log only.
int never_failing(void (*handler)(const Call&), spank_t spank, int count, char** words) noexcept {
  try {
    handler({spank, {words, static_cast<size_t>(count)}});
  } catch (const std::exception& error) {
    slurm_info("dpu-offload: %s", error.what());
  }
  return 0;
}

void start(const Call& call) {
  if (spank_context() != S_CTX_SLURMD) {
    plugin::register_option(call);
    plugin::register_run_options(call);
  } else if (const std::string error = plugin::plugin_arguments(call).error; !error.empty()) {
    slurm_error("dpu-offload: %s", error.c_str());
  }
}

}  // namespace

#define DPUO_CALLBACK(name) \
  extern "C" __attribute__((visibility("default"))) int name(spank_t spank, int ac, char** argv)

DPUO_CALLBACK(slurm_spank_init) {
  return never_failing(start, spank, ac, argv);
}

DPUO_CALLBACK(slurm_spank_init_post_opt) {
  const spank_context_t context = spank_context();
  if (context == S_CTX_REMOTE) {
    never_failing(plugin::begin_step, spank, ac, argv);
    return never_failing(plugin::begin_runs, spank, ac, argv);
  }
  if (context != S_CTX_LOCAL && context != S_CTX_ALLOCATOR) return 0;
  try {
    plugin::submit_option({spank, {argv, static_cast<size_t>(ac)}});
    plugin::submit_run();
    return 0;
  } catch (const std::exception& error) {
    dpuo::tell_user(error.what());
    return -1;
  }
}

DPUO_CALLBACK(slurm_spank_job_prolog) {
  return never_failing(plugin::run_prolog, spank, ac, argv);
}

DPUO_CALLBACK(slurm_spank_user_init) {
  return never_failing(plugin::lend_task_name, spank, ac, argv);
}

// Slurm has forked all the tasks before it calls this for the first.
DPUO_CALLBACK(slurm_spank_task_post_fork) {
  return never_failing(plugin::restore_own_name, spank, ac, argv);
}

DPUO_CALLBACK(slurm_spank_task_init_privileged) {
  never_failing(plugin::reach_supervisors, spank, ac, argv);
  never_failing(plugin::await_daemons, spank, ac, argv);
  return never_failing(plugin::begin_watch, spank, ac, argv);
}

DPUO_CALLBACK(slurm_spank_task_init) {
  try {
    const Call call{spank, {argv, static_cast<size_t>(ac)}};
    return plugin::prepare_task(call) && plugin::await_runs(call) ? 0 : -1;
  } catch (const std::exception& error) {
    dpuo::tell_last_words(error.what());
    return -1;
  }
}

DPUO_CALLBACK(slurm_spank_task_exit) {
  never_failing(plugin::explain_task_exit, spank, ac, argv);
  return never_failing(plugin::end_watch, spank, ac, argv);
}

DPUO_CALLBACK(slurm_spank_exit) {
  never_failing(plugin::await_files_of_allocation, spank, ac, argv);
  return never_failing(plugin::finish_step, spank, ac, argv);
}

DPUO_CALLBACK(slurm_spank_job_epilog) {
  return never_failing(plugin::run_epilog, spank, ac, argv);
}
