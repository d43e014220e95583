#include "launcher/exec/node_run.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "common/sys/file.hpp"
#include "common/sys/socket.hpp"
#include "config/job/variables.hpp"

namespace dpuo::launcher {
namespace {

// Empty if results can be written there.
std::string fault_of_results_folder(const std::string& folder) {
  std::string nearest = folder;
  while (!file_exists(nearest) && parent_folder(nearest) != nearest)
    nearest = parent_folder(nearest);
  if (access((nearest + "/.").c_str(), W_OK | X_OK) == 0) return "";
  const std::string cause = errno_text(errno);
  return sformat("cannot write in {}: {}", nearest == "." ? "the working folder" : nearest, cause);
}

}  // namespace

NodeRun::NodeRun(const Supervise& order, const AttachTask& first, const Fd& folder,
                 JobOutput& output, int changed)
    : order_{{order.job, order.job_started}, order.name, first.request, first.environment} {
  const RunRequest& request = first.request;
  if (request.keep_results) {
    order_.results = request.results.empty() ? sformat("dpu-{}", order.job) : request.results;
  }
  umask(first.umask);
  try {
    if (fchdir(folder.get()) != 0) fail_errno("cannot enter the working folder");
    output.set_files(first.job_output,
                     request.keep_results ? sformat("{}/{}.log", order_.results, host_name()) : "");
    // Now, and not when the work is done. But a user who names no folder may expect no files.
    const std::string fault = request.keep_results ? fault_of_results_folder(order_.results) : "";
    if (!fault.empty() && !request.results.empty()) fail(Errc::denied, "--dpu-results: {}", fault);
    if (!fault.empty()) {
      output.tell(sformat("{}: {}. No files can come back; see --dpu-results", host_name(), fault));
    }
    pairs_ = ask_pairs({order_.job, first.nodes, first.node});
    for (const Pair& pair : pairs_) runs_.emplace_back(order_, pair, output, changed);
  } catch (const std::exception& error) {
    failure_ = sformat("{}: {}", host_name(), error.what());
    output.tell(failure_);
  }
}

void NodeRun::stop() const {
  for (const DpuRun& run : runs_) run.stop();
}

DpuRun::State NodeRun::state() const {
  DpuRun::State sum{.ready = true, .failure = failure_, .done = true};
  if (!failure_.empty()) sum.exit_code = kCallFailed;
  for (const DpuRun& run : runs_) {
    const DpuRun::State state = run.state();
    sum.ready = sum.ready && state.ready;
    sum.done = sum.done && state.done;
    if (sum.failure.empty()) sum.failure = state.failure;
    if (sum.exit_code == 0) sum.exit_code = state.exit_code;
  }
  return sum;
}

Settings NodeRun::variables(uint32_t local_rank, const std::vector<uint32_t>& cpus) const {
  const Pair& own = nearest_pair(pairs_, local_rank, cpus);
  Settings variables = std::next(runs_.begin(), &own - pairs_.data())->state().variables;
  variables.emplace_back(kSideVariable, "host");
  return variables;
}

}  // namespace dpuo::launcher
