#include "launcher/host/slurm_state.hpp"

#include <algorithm>
#include <mutex>

#include "common/sys/error.hpp"
#include "common/sys/file.hpp"
#include "common/sys/log.hpp"
#include "common/sys/proc_info.hpp"
#include "common/sys/process.hpp"
#include "common/text/text.hpp"

namespace dpuo::launcher {
namespace {

// PENDING and the like: a requeued job has left this node.
constexpr std::array kEndedStates{"BOOT_FAIL",    "CANCELLED", "COMPLETED", "COMPLETING",
                                  "DEADLINE",     "FAILED",    "NODE_FAIL", "OUT_OF_MEMORY",
                                  "PENDING",      "PREEMPTED", "REQUEUED",  "REQUEUE_HOLD",
                                  "SPECIAL_EXIT", "TIMEOUT"};

// Remembered, so that /proc is searched only when slurmd has gone.
struct Slurmd {
  std::mutex mutex;
  pid_t pid = 0;
  std::string prefix;
} slurmd;

CommandResult squeue(uint32_t job, const std::string& format, const std::string& slurm_conf) {
  Command command{.argv = {find_slurm_program("squeue"), "--noheader", "--states=all",
                           "--format=" + format, sformat("--jobs={}", job)}};
  if (!slurm_conf.empty()) command.environment = {{"SLURM_CONF", slurm_conf}};
  return run_command(command, std::chrono::seconds(10));
}

}  // namespace

pid_t slurmd_pid() {
  const std::lock_guard lock(slurmd.mutex);
  if (const auto known = process_info(slurmd.pid); known && known->name == "slurmd")
    return slurmd.pid;
  for (const ProcessInfo& process : all_processes()) {
    // Any user can name a process so, and we run programs from beside this one.
    if (process.name != "slurmd" || real_uid(process.pid) != 0U) continue;
    if (!has_our_host_name(process.pid)) continue;
    slurmd.pid = process.pid;
    const std::string program = link_target(sformat("/proc/{}/exe", process.pid));
    if (!program.empty()) slurmd.prefix = parent_folder(parent_folder(program));
    return slurmd.pid;
  }
  return 0;
}

std::string find_slurm_program(const std::string& name) {
  slurmd_pid();
  const std::lock_guard lock(slurmd.mutex);
  if (slurmd.prefix.empty()) return find_program(name, kSystemPath);
  return find_program(name, sformat("{0}:{1}/bin:{1}/sbin", kSystemPath, slurmd.prefix));
}

bool squeue_shows_ended(uint32_t job, std::string_view output, bool succeeded) {
  if (!succeeded) return output.find("Invalid job id") != std::string_view::npos;
  for (const std::string_view line : split(output, '\n')) {
    const auto words = split(trim(line), ' ');
    if (words.size() != 2 || parse_number(words[0]) != job) continue;
    return std::find(kEndedStates.begin(), kEndedStates.end(), words[1]) != kEndedStates.end();
  }
  return trim(output).empty();
}

void ask_job_facts(Step& step) {
  const CommandResult result = squeue(step.job, "%A %P %N", step.slurm_conf);
  for (const std::string_view line : split(result.output, '\n')) {
    const auto words = split(trim(line), ' ');
    if (words.size() != 3 || parse_number(words[0]) != step.job) continue;
    step.partition = words[1];
    step.job_nodes = words[2];
    return;
  }
  fail(Errc::not_found, "squeue does not tell of job {}: {}", step.job, trim(result.output));
}

bool slurm_says_ended(uint32_t job, const std::string& slurm_conf) {
  try {
    const CommandResult result = squeue(job, "%A %T", slurm_conf);
    return squeue_shows_ended(job, result.output, result.succeeded());
  } catch (const Error& error) {
    log_warning("slurm", "cannot ask about job {}: {}", job, error.what());
    return false;
  }
}

}  // namespace dpuo::launcher
