#include "launcher/host/status.hpp"

#include "common/sys/accounts.hpp"
#include "common/sys/socket.hpp"
#include "config/job/launcher_call.hpp"
#include "launcher/host/job_table.hpp"

namespace dpuo::launcher {
namespace {

InstanceStatus describe(const Job& job, const HeldInstance& instance, const Placement& placement) {
  InstanceStatus status{.node = host_name(),
                        .dpu = placement.agent.dpu,
                        .job = job.id,
                        .service = instance.service,
                        .state = "ended",
                        .trouble = placement.trouble,
                        .pids = placement.last.pids,
                        .usage = placement.usage(),
                        .memory_bytes = placement.last.memory_bytes};
  const bool running = placement.last.state == InstanceState::running;
  if (!running && instance.phase == HeldInstance::Phase::failed) {
    status.trouble = instance.failure.message;
  }
  if (running) status.state = "running";
  if (!running && instance.phase == HeldInstance::Phase::starting) status.state = "starting";
  if (!status.trouble.empty()) status.state = running ? "unreachable" : "failed";
  return status;
}

}  // namespace

Status ask_status() {
  using namespace std::chrono_literals;
  try {
    unix_connect(kQuerySocket, 5s);
  } catch (const Error& error) {
    // The launcher starts with a node's first job.
    if (error.code() == Errc::not_found || error.code() == Errc::unreachable) return {};
    throw;
  }
  try {
    return call_launcher(kQuerySocket, to_frame(StatusQuery{}), 10s).as<Status>();
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", host_name(), error.what());
  }
}

Status collect_status(JobTable& table, uint32_t asker) {
  Status status;
  std::vector<uint32_t> uids;
  {
    const std::lock_guard lock(table.mutex);
    for (const auto& job : table.jobs) {
      if (asker != 0 && job.second->uid != asker) continue;
      for (const auto& instance : job.second->instances) {
        for (const Placement& placement : instance.second->placements) {
          const bool unused =
              placement.last.state == InstanceState::unknown && placement.trouble.empty();
          if (instance.first == kProgramsInstance && unused) continue;
          status.instances.push_back(describe(*job.second, *instance.second, placement));
          uids.push_back(job.second->uid);
        }
      }
    }
  }
  // Outside the lock, since a directory service may be slow.
  for (size_t i = 0; i < uids.size(); ++i) status.instances[i].user = user_name(uids[i]);
  return status;
}

}  // namespace dpuo::launcher
