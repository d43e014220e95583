#include <unistd.h>

#include <algorithm>

#include "common/sys/file.hpp"
#include "common/sys/process.hpp"
#include "common/sys/socket.hpp"
#include "common/text/text.hpp"
#include "launcher/cli/commands.hpp"
#include "launcher/cli/json.hpp"
#include "launcher/host/job_log.hpp"
#include "launcher/host/status.hpp"

namespace dpuo::launcher {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxFetchedBytes = size_t{256} << 20;

std::optional<std::string> local_log(uint32_t job) {
  const std::vector<InstanceStatus> held = ask_status().instances;
  std::optional<std::string> text;
  if (std::any_of(held.begin(), held.end(), [&](const auto& one) { return one.job == job; }))
    text = "";
  for (const std::string& path : {job_log_path(job) + ".1", job_log_path(job)}) {
    if (!file_exists(path)) continue;
    if (access(path.c_str(), R_OK) != 0) fail(Errc::denied, "job {} is another user's", job);
    text = text.value_or("") + read_file(path, 2 * kMaxJobLogBytes);
  }
  return text;
}

CommandResult run_slurm(std::vector<std::string> argv) {
  argv.front() = find_program(argv.front(), get_variable("PATH").value_or(kSystemPath));
  // The caller's job and its defaults for these commands have nothing to do with this job.
  Settings environment = own_environment();
  std::erase_if(environment, [](const auto& entry) {
    return entry.first.starts_with("SQUEUE_") ||
           (entry.first.starts_with("SLURM_") && !entry.first.starts_with("SLURM_CONF"));
  });
  return run_command({.argv = argv, .environment = environment}, 60s, kMaxFetchedBytes);
}

struct Whereabouts {
  bool running = false;
  std::string node_count;
  std::string nodes = "NODES";
};

Whereabouts find_job(uint32_t job) {
  try {
    const CommandResult listing = run_slurm({"squeue", "--noheader", "--states=all",
                                             "--format=%A %T %D %N", sformat("--jobs={}", job)});
    for (const std::string_view line : split(listing.output, '\n')) {
      const auto words = split(trim(line), ' ');
      if (words.size() != 4 || parse_number(words[0]) != job) continue;
      return {words[1] == "RUNNING", std::string(words[2]), std::string(words[3])};
    }
    return {};
  } catch (const Error&) {
    return {};
  }
}

// Slurm lets only the job's user into the job.
std::string fetched_log(uint32_t job) {
  const Whereabouts where = find_job(job);
  if (!where.running) {
    fail(Errc::not_found,
         "{0} has no log of job {1}. Logs stay on the job's nodes for a limited time; try "
         "`srun -w {2} dpu-offload logs {1}`",
         host_name(), job, where.nodes);
  }
  const CommandResult result = run_slurm(
      {"srun", sformat("--jobid={}", job), "--overlap", "--nodes=" + where.node_count,
       "--ntasks=" + where.node_count, "--ntasks-per-node=1", "--mpi=none", "--chdir=/", "--quiet",
       "--dpu-offload=off", own_program(), "logs", "--local", std::to_string(job)});
  if (!result.succeeded()) {
    fail(Errc::system, "cannot fetch the logs of job {}: {}", job, trim(result.output));
  }
  return result.output;
}

}  // namespace

int show_logs(uint32_t job, bool local, bool json) {
  std::optional<std::string> text = local_log(job);
  if (!text) text = local ? "" : fetched_log(job);
  std::vector<std::string_view> lines = split(*text, '\n');
  if (lines.back().empty()) lines.pop_back();
  json ? print_json("lines", lines) : print(*text);
  return 0;
}

}  // namespace dpuo::launcher
