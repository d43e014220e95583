#include "launcher/host/leases.hpp"

#include <thread>

#include "common/sys/parallel.hpp"
#include "common/text/text.hpp"

namespace dpuo::launcher {
namespace {

using namespace std::chrono_literals;

// Somebody waits for this one.
constexpr auto kRefreshTime = 1500ms;

struct Lease {
  std::shared_ptr<Job> job;
  std::shared_ptr<HeldInstance> instance;
  Placement* placement;
};
using DpuLeases = std::pair<std::shared_ptr<AgentLink>, std::vector<Lease>>;

std::vector<DpuLeases> leases_by_dpu(JobTable& table,
                                     const std::function<bool(const Job&)>& chosen) {
  std::map<std::shared_ptr<AgentLink>, std::vector<Lease>> leases;
  const std::lock_guard lock(table.mutex);
  for (const auto& job : table.all()) {
    if (!chosen(*job)) continue;
    for (const auto& instance : job->instances) {
      for (Placement& placement : instance.second->placements) {
        if (!placement.contacted) continue;
        leases[table.links.get(placement.agent)].push_back({job, instance.second, &placement});
      }
    }
  }
  return {leases.begin(), leases.end()};
}

void renew(JobTable& table, const DpuLeases& dpu, bool fresh, Deadline deadline) {
  Renew request{.fresh = fresh};
  for (const Lease& lease : dpu.second) request.ids.push_back(lease.placement->id);
  Reports answer;
  std::string problem = "the agent's answer is incomplete";
  try {
    answer = dpu.first->call(to_frame(request), deadline).as<Reports>();
  } catch (const std::exception& error) {
    problem = error.what();
  }
  const std::lock_guard lock(table.mutex);
  for (size_t i = 0; i < dpu.second.size(); ++i) {
    const Lease& lease = dpu.second[i];
    const HeldInstance::Phase phase = lease.instance->phase;
    if (i >= answer.reports.size()) {
      if (phase != HeldInstance::Phase::ended) note_trouble(*lease.job, *lease.placement, problem);
    } else if (answer.reports[i].state != InstanceState::unknown ||
               phase == HeldInstance::Phase::ready) {
      // Around a start or a stop, "unknown" says only that this request came first or last.
      absorb(*lease.job, *lease.placement, std::move(answer.reports[i]));
    }
  }
}

}  // namespace

void renew_leases(JobTable& table) {
  for (const DpuLeases& dpu : leases_by_dpu(table, [](const Job&) { return true; })) {
    if (dpu.first->renewing) continue;
    std::thread([&table, dpu] {
      if (dpu.first->renewing.exchange(true)) return;
      renew(table, dpu, false, dpu.first->timeout());
      dpu.first->renewing = false;
    }).detach();
  }
}

void refresh(JobTable& table, const std::function<bool(const Job&)>& chosen) {
  const std::vector<DpuLeases> dpus = leases_by_dpu(table, chosen);
  in_parallel(dpus.size(), [&](size_t i) { renew(table, dpus[i], true, kRefreshTime); });
}

std::string untold_trouble(JobTable& table, uint32_t job, const std::string& folder) {
  const Deadline slow = kRefreshTime;
  refresh(table, [&](const Job& one) {
    if (one.id != job || !one.trouble_check.passed()) return false;
    // A start asks the agent already, and the task may have been cancelled as it waited for that.
    const std::shared_ptr<HeldInstance> instance = find_instance(one, folder);
    return instance && instance->phase != HeldInstance::Phase::starting &&
           !instance->node.dpus.empty();
  });
  const std::lock_guard lock(table.mutex);
  const std::shared_ptr<Job> held = table.find(job);
  if (!held) return "";
  // Each failed task may ask in turn, and a step that takes too long to end drains its node.
  if (slow.passed()) held->trouble_check = 60s;
  const std::shared_ptr<HeldInstance> instance = find_instance(*held, folder);
  // Daemons that never served have failed no task but by their start, which has told why.
  if (!instance || instance->node.dpus.empty()) return "";
  std::vector<std::string> troubles;
  for (Placement& placement : instance->placements) {
    if (placement.trouble.empty() || std::exchange(placement.trouble_told, true)) continue;
    troubles.push_back(placement.trouble);
  }
  return join(troubles, "\n");
}

}  // namespace dpuo::launcher
