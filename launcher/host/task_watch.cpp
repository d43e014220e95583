#include "launcher/host/task_watch.hpp"

#include <algorithm>
#include <thread>

#include "common/sys/log.hpp"
#include "common/sys/proc_info.hpp"
#include "launcher/host/lost_preload.hpp"

namespace dpuo::launcher {
namespace {

// Often enough to see a program that runs for a tenth of the step so far.
Clock::duration pause_at(Clock::duration age) {
  return std::clamp<Clock::duration>(age / 10, std::chrono::milliseconds(5),
                                     std::chrono::seconds(1));
}

// Empty if the task has ended with nothing to tell.
std::string follow(const ProcessInfo& task) {
  const Clock::time_point start = Clock::now();
  for (;;) {
    std::this_thread::sleep_for(pause_at(Clock::now() - start));
    if (!still_runs(task.pid, task.started)) return "";
    if (std::string notice = find_lost_preload(task.pid); !notice.empty()) return notice;
  }
}

}  // namespace

void watch_task(JobTable& table, const WatchTask& request, pid_t task) {
  const std::optional<ProcessInfo> process = process_info(task);
  const std::lock_guard lock(table.mutex);
  const std::shared_ptr<Job> job = table.find(request.job);
  if (!job || !process) return;
  std::thread([&table, job, step = request.step, process] {
    try {
      const std::string notice = follow(*process);
      if (notice.empty()) return;
      const std::lock_guard noting(table.mutex);
      job->notices[step] = notice;
      log_info("job", "job {}: {}", job->id, notice.substr(0, notice.find('\n')));
    } catch (const std::exception& error) {
      log_warning("job", "job {}: cannot watch its task: {}", job->id, error.what());
    }
  }).detach();
}

Notice end_watch(JobTable& table, const EndWatch& request) {
  const std::lock_guard lock(table.mutex);
  const std::shared_ptr<Job> job = table.find(request.job);
  if (!job) return {};
  const auto entry = job->notices.extract(request.step);
  return {entry ? entry.mapped() : ""};
}

}  // namespace dpuo::launcher
