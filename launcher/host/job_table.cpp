#include "launcher/host/job_table.hpp"

#include "common/sys/file.hpp"
#include "common/sys/log.hpp"
#include "common/text/text.hpp"
#include "launcher/host/job_log.hpp"

namespace dpuo::launcher {

std::shared_ptr<Job> JobTable::find(uint32_t id) const {
  const auto entry = jobs.find(id);
  return entry != jobs.end() ? entry->second : nullptr;
}

std::vector<std::shared_ptr<Job>> JobTable::all() const {
  std::vector<std::shared_ptr<Job>> list = closing;
  for (const auto& entry : jobs) list.push_back(entry.second);
  return list;
}

void adopt_jobs(JobTable& table) {
  for (const std::string& name : list_folder(kJobsFolder)) {
    const std::optional<uint64_t> number = parse_number(name);
    if (!number) continue;
    const auto id = static_cast<uint32_t>(*number);
    if (table.jobs.contains(id)) continue;
    try {
      table.jobs.emplace(id, load_job(id));
      log_info("job", "job {}: taken over from an earlier launcher", id);
    } catch (const Error& error) {
      log_warning("job", "job {}: its daemons are left to their lease: {}", id, error.what());
      remove_tree(job_folder(id));
    }
  }
}

void save_jobs(const JobTable& table) {
  for (const auto& job : table.jobs) {
    save_job(*job.second);
    for (const auto& instance : job.second->instances) save_instance(*job.second, *instance.second);
    for (const auto& entry : job.second->deferred)
      save_deferred(*job.second, entry.first, entry.second);
  }
}

void note_trouble(Job& job, Placement& placement, const std::string& text) {
  if (text == placement.trouble) return;
  log_warning("job", "job {}: {}", job.id, text);
  if (placement.trouble.empty() && !placement.crashes_on_exit) ++job.failures;
  placement.trouble = text;
  placement.trouble_told = false;
}

void absorb(Job& job, Placement& placement, InstanceReport report) {
  const std::string& dpu = placement.agent.dpu;
  if (!job.probe) append_job_log(job.id, job.uid, dpu, std::exchange(report.log, ""));
  if (report.state == InstanceState::unknown) {
    if (placement.last.state != InstanceState::running) return;
    note_trouble(job, placement,
                 sformat("the daemons on {} are gone: it rebooted, its agent was restarted, or "
                         "their lease ran out",
                         dpu));
  } else if (!report.failure.empty()) {
    note_trouble(job, placement, sformat("{}: {}", dpu, report.failure));
  } else if (report.state == InstanceState::running) {
    placement.trouble.clear();
  }
  if (report.incarnation != placement.last.incarnation) placement.earlier += placement.last.usage;
  placement.last = std::move(report);
}

}  // namespace dpuo::launcher
