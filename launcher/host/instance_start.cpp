#include "launcher/host/instance_start.hpp"

#include <algorithm>

#include "common/sys/file.hpp"
#include "common/sys/log.hpp"
#include "common/sys/parallel.hpp"
#include "common/sys/socket.hpp"
#include "common/text/text.hpp"
#include "launcher/host/job_end.hpp"

namespace dpuo::launcher {
namespace {

using Phase = HeldInstance::Phase;

constexpr std::chrono::seconds kSlowStart{1};

uint32_t time_to_be_ready(const SiteConfig& site, const Plan& plan) {
  return plan.service->timeout_s != 0 ? plan.service->timeout_s : site.link.timeout_s;
}

// This node's place in the list, and how many DPUs come before it.
std::pair<size_t, uint32_t> own_position(const Plan& plan) {
  uint32_t dpus = 0;
  size_t position = 0;
  for (; position < plan.listed.size() && plan.listed[position] != plan.node; ++position) {
    dpus += static_cast<uint32_t>(plan.listed[position]->dpus.size());
  }
  return {position, dpus};
}

class Start {
 public:
  Start(JobTable& table, Job& job, HeldInstance& instance, const Site& site, const Plan& plan)
      : table_(table), job_(job), instance_(instance), site_(site), plan_(plan) {}

  void run() {
    hosts_ = fixed_endpoints(plan_, host_name());
    std::vector<DpuEndpoint> dpus(instance_.placements.size());
    // All at once, since a v1 daemon is ready only when its peers are up.
    in_parallel(dpus.size(), [&](size_t i) { dpus[i] = start_on(i); });
    publish(dpus);
  }

 private:
  [[nodiscard]] StartInstance request_for(size_t index) const {
    const Placement& placement = instance_.placements[index];
    StartInstance request{.id = placement.id,
                          .job = job_.id,
                          .uid = job_.uid,
                          .dpu = placement.agent.dpu,
                          .address = resolve_address(placement.fabric),
                          .procs = plan_.procs,
                          .timeout_s = time_to_be_ready(site_.config, plan_),
                          .service = *plan_.service,
                          .within_cores = plan_.options.procs == kAutoProcs};
    if (plan_.service->kind == ServiceKind::builtin) {
      request.secret = instance_.secret;
    } else {
      const std::pair<size_t, uint32_t> own = own_position(plan_);
      request.dpu = hosts_.at(own.first).dpus.at(index).name;
      request.dpu_index = own.second + static_cast<uint32_t>(index);
      request.dpu_list = dpu_list(hosts_);
      request.endpoint_file = format_endpoint_file(hosts_);
    }
    return request;
  }

  DpuEndpoint start_on(size_t index) {
    Placement& placement = instance_.placements[index];
    const std::shared_ptr<AgentLink> link = table_.links.get(placement.agent);
    link->connect(std::min<Deadline>(deadline_, link->timeout()));
    StartInstance request = request_for(index);
    {
      const std::lock_guard lock(table_.mutex);
      if (instance_.phase == Phase::ended) fail(Errc::closed, "the job has ended");
      placement.contacted = true;
      request.gid = job_.gid;
    }
    const Frame answer = link->call(to_frame(request), deadline_);
    try {
      const auto report = answer.as<InstanceReport>();
      const std::lock_guard lock(table_.mutex);
      if (instance_.phase != Phase::ended) absorb(job_, placement, report);
      placement.trouble_told = true;  // by this start's own failure
      if (report.state != InstanceState::running) {
        throw Error(Errc::system, report.failure.empty() ? "they ended at once" : report.failure);
      }
      return {request.dpu, request.address, report.peer_ports, report.rank_ports};
    } catch (const Error& error) {
      fail(error.code(), "cannot start the daemons on {}: {}", placement.agent.dpu, error.what());
    }
  }

  void publish(const std::vector<DpuEndpoint>& dpus) {
    NodeSetup node{.host = host_name(), .service = plan_.options.service, .ucx = site_.config.ucx};
    for (size_t i = 0; i < dpus.size(); ++i) {
      node.dpus.push_back({dpus[i]});
      if (site_.near_cpus.size() == dpus.size()) node.dpus.back().near_cpus = site_.near_cpus[i];
    }
    if (hosts_.empty()) hosts_.push_back({node.host, dpus});

    const std::lock_guard lock(table_.mutex);
    if (instance_.phase == Phase::ended) return;
    const std::string path = instance_folder(job_, instance_.name) + "/" + kNodeFileName;
    if (wire::encode(node) != wire::encode(instance_.node) || !file_exists(path)) {
      HeldInstance updated = instance_;
      updated.node = node;
      updated.endpoint_file = format_endpoint_file(hosts_);
      updated.dpu_list = dpu_list(hosts_);
      save_instance(job_, updated);
      std::string cards;
      for (const SiteDpu& dpu : plan_.node->dpus) cards += dpu.pci + "\n";
      if (!trim(cards).empty()) {
        replace_file(parent_folder(path) + "/" + kCardsFileName, cards, 0644);
      }
      instance_.node = std::move(updated.node);
      instance_.endpoint_file = std::move(updated.endpoint_file);
      instance_.dpu_list = std::move(updated.dpu_list);
      log_info("job", "job {}: {} is ready", job_.id, instance_.name);
    }
  }

  JobTable& table_;
  Job& job_;
  HeldInstance& instance_;
  const Site& site_;
  const Plan& plan_;
  Deadline deadline_ = std::chrono::seconds(start_time_limit(site_.config, plan_));
  std::vector<HostEndpoints> hosts_;
};

}  // namespace

uint32_t start_time_limit(const SiteConfig& site, const Plan& plan) {
  // One more than the agent allows, so that its account of a slow daemon comes first.
  return time_to_be_ready(site, plan) + 1;
}

void start_instance(JobTable& table, Job& job, HeldInstance& instance, const Site& site,
                    const Plan& plan) {
  std::optional<Failure> failure;
  try {
    Start(table, job, instance, site, plan).run();
  } catch (const std::exception& error) {
    failure = failure_of(error);
  }
  std::unique_lock lock(table.mutex);
  const bool ended = instance.phase == Phase::ended;
  if (plan.service->kind == ServiceKind::builtin) {
    // A start that the job's end cut short says nothing about the DPU.
    const bool slow = failure && instance.slow_from.passed();
    if (slow && (!ended || failure->code == Errc::timeout)) table.slow_failure = failure;
    if (!failure) table.slow_failure.reset();
  }
  if (ended) {
    lock.unlock();
    stop_daemons(table, job, instance);  // the job's own stop may have overtaken this start
    return;
  }
  instance.phase = failure ? Phase::failed : Phase::ready;
  if (failure) {
    log_warning("job", "job {}: {}", job.id, failure->message);
    instance.failure = *failure;
    job.failures = std::max(job.failures, 1U);
  }
  table.changed.notify_all();
}

bool claim_start(HeldInstance& instance) {
  if (instance.phase == Phase::starting) return false;
  instance.phase = Phase::starting;
  instance.slow_from = kSlowStart;
  return true;
}

// Every start has its own deadline.
void await_start(JobTable& table, std::unique_lock<std::mutex>& lock,
                 const HeldInstance& instance) {
  table.changed.wait(lock, [&] { return instance.phase != Phase::starting; });
  if (instance.phase == Phase::failed) throw Error(instance.failure.code, instance.failure.message);
  if (instance.phase != Phase::ready) fail(Errc::closed, "the job has ended");
}

}  // namespace dpuo::launcher
