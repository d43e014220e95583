#include "spank/option.hpp"

#include <cstdlib>
#include <utility>

#include "common/text/text.hpp"
#include "config/job/options.hpp"

namespace dpuo::spank {
namespace {

constexpr const char* kUserVariable = "SLURM_DPU_OFFLOAD";
// How sbatch and salloc pass a plugin's option to the sruns inside.
constexpr const char* kInheritedVariable =
    "SLURM_SPANK__SLURM_SPANK_OPTION_dpu_offload_dpu_offload";

std::optional<std::string> given;
int times_given = 0;

int on_option(int /*id*/, const char* value, int /*remote*/) noexcept {
  try {
    given = value != nullptr ? value : "";
    ++times_given;
    return 0;
  } catch (const std::exception&) {
    return -1;
  }
}

spank_option* option_entry() {
  // Slurm wants these writable, though it writes to none.
  static char name[] = "dpu-offload";
  static char argument[] = "ITEMS";
  static char usage[] =
      "Move MPI messages and collectives on each node's DPU. ITEMS is off, or any of "
      "mode=require|prefer, procs=N|auto, service=NAME, min-size=SIZE, mpi=on|off, p2p=on|off, "
      "ucc=on|off, blocking=on|off, when=faster|always, advise, report and report-file=PATH, with "
      "commas between.";
  constexpr int kOptionalArgument = 2;
  static spank_option entry{name, argument, usage, kOptionalArgument, 0, on_option};
  return &entry;
}

}  // namespace

void register_option(const Call& call) {
  spank_option_register(call.spank, option_entry());
}

void submit_option(const Call& call) {
  // Slurm calls on_option for an inherited value too, before it reads the command line.
  // It does both again for each component of a heterogeneous job.
  const bool on_command_line =
      std::exchange(times_given, 0) > (std::getenv(kInheritedVariable) != nullptr ? 1 : 0);
  std::optional<std::string> text = on_command_line ? given : get_variable(kUserVariable);
  if (!text) text = given;
  if (!text) return;

  const std::string checked = to_string(parse_options(*text));
  // Slurm exports SLURM_* even under --export=NONE, and gives the prolog SPANK_DPU_OFFLOAD.
  if (setenv(kUserVariable, checked.c_str(), 1) != 0) fail_errno("cannot set {}", kUserVariable);
  // srun is about to replace the allocation's layout with its step's.
  if (const auto tasks = get_variable("SLURM_TASKS_PER_NODE");
      tasks && spank_context() == S_CTX_LOCAL) {
    setenv(kJobTasksVariable, tasks->c_str(), 1);
  } else {
    unsetenv(kJobTasksVariable);
  }
  spank_job_control_setenv(call.spank, "DPU_OFFLOAD", checked.c_str(), 1);
}

std::optional<std::string> prolog_option(const Call& call) {
  if (auto text = get_variable("SPANK_DPU_OFFLOAD")) return text;
  char* value = nullptr;
  if (spank_option_getopt(call.spank, option_entry(), &value) != ESPANK_SUCCESS)
    return std::nullopt;
  return value != nullptr ? value : "";
}

std::optional<std::string> step_option(const Call& call) {
  // A job that came without a client of ours, as through the REST API, may have only the others.
  if (auto text = call.variable(kUserVariable); text && !text->empty()) return text;
  return given ? given : call.variable(kInheritedVariable);
}

}  // namespace dpuo::spank
