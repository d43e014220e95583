#include "launcher/agent/instance_table.hpp"

#include <sys/resource.h>
#include <sys/utsname.h>

#include <algorithm>

#include "common/sys/file.hpp"
#include "common/sys/log.hpp"
#include "common/sys/socket.hpp"
#include "common/sys/version.hpp"
#include "launcher/agent/metrics.hpp"
#include "launcher/agent/service_command.hpp"

namespace dpuo::launcher {
namespace {

using namespace std::chrono_literals;

constexpr auto kCountersWait = 500ms;
constexpr auto kPortsWait = 3s;

PendingAnswer at_once(const auto& message) {
  return [frame = to_frame(message)] { return std::optional(frame); };
}

bool share_a_port(const StartInstance& a, const StartInstance& b) {
  for (const uint32_t first_a : {a.service.rank_port, a.service.peer_port}) {
    for (const uint32_t first_b : {b.service.rank_port, b.service.peer_port}) {
      const bool overlap = first_a < first_b + b.procs && first_b < first_a + a.procs;
      if (first_a != 0 && first_b != 0 && overlap) return true;
    }
  }
  return false;
}

Failure ports_taken(const StartInstance& request, const StartInstance& holder) {
  const Service& service = request.service;
  return {Errc::busy,
          sformat("service {} has fixed ports ({} and {}), and {} is using them. Wait for it to "
                  "end, or ask for whole nodes with --exclusive",
                  service.name, service.rank_port, service.peer_port,
                  holder.job == request.job ? "another step of this job"
                                            : sformat("job {}", holder.job))};
}

}  // namespace

PendingAnswer InstanceTable::handle(const Frame& request) {
  try {
    switch (request.type) {
      case AgentQuery::kType:
        return at_once(describe());
      case StartInstance::kType:
        return start(request.as<StartInstance>());
      case StopInstance::kType:
        return stop(request.as<StopInstance>());
      case Renew::kType:
        return renew(request.as<Renew>());
      default:
        fail(Errc::version, "the agent, of release {}, knows no request of type {}",
             release_version(), request.type);
    }
  } catch (const Error& error) {
    log_warning("request", "refused: {}", error.what());
    return at_once(Failure{error.code(), error.what()});
  }
}

AgentInfo InstanceTable::describe() const {
  utsname system{};
  uname(&system);
  rlimit memlock{};
  getrlimit(RLIMIT_MEMLOCK, &memlock);
  return {release_version(), system.machine, host_name(), memlock.rlim_cur,
          machine_.config.pool_bytes};
}

PendingAnswer InstanceTable::start(const StartInstance& request) {
  check_start(request, machine_.config);

  std::shared_ptr<Instance> instance = find(request.id);
  if (!instance) {
    if (instances_.size() >= kPlacesOnDpu) {
      fail(Errc::limit, "it already runs {} sets of daemons, which is the limit", kPlacesOnDpu);
    }
    instance = instances_[request.id] = std::make_shared<Instance>(machine_);
  }
  instance->renew_lease();
  instance->check();
  // Daemons that have failed are started again, once the last of them has gone.
  bool must_launch = instance->gone() || instance->stopping();
  const Deadline patience = kPortsWait;
  return [this, instance, request, must_launch, patience]() mutable -> std::optional<Frame> {
    if (must_launch && instance->stopping()) return std::nullopt;
    if (must_launch && instance->gone() && find(request.id) == instance) {
      if (const Instance* holder = port_holder(request)) {
        // Slurm may start a job's next step before the last one has finished ending, and a probe
        // is soon over.
        const uint32_t job = holder->request().job;
        const bool leaving = holder->stopping() || job == request.job || job >= kProbeJobs;
        if (leaving && !patience.passed()) return std::nullopt;
        return to_frame(ports_taken(request, holder->request()));
      }
      try {
        instance->launch(request);
      } catch (const Error& error) {
        return to_frame(failure_of(error));
      }
      ++launches_;
      instance->check();
    }
    must_launch = false;
    if (!instance->running() && !instance->gone()) return std::nullopt;
    return to_frame(instance->report());
  };
}

const Instance* InstanceTable::port_holder(const StartInstance& request) const {
  std::vector<std::shared_ptr<Instance>> all = dismissed_;
  for (const auto& entry : instances_) all.push_back(entry.second);
  const auto holder = std::find_if(all.begin(), all.end(), [&](const auto& other) {
    return !other->gone() && share_a_port(request, other->request());
  });
  return holder != all.end() ? holder->get() : nullptr;
}

PendingAnswer InstanceTable::stop(const StopInstance& request) {
  const std::shared_ptr<Instance> instance = find(request.id);
  if (!instance) return at_once(InstanceReport{});
  dismiss(request.id);
  return [instance]() -> std::optional<Frame> {
    if (!instance->gone()) return std::nullopt;
    return to_frame(instance->report());
  };
}

PendingAnswer InstanceTable::renew(const Renew& request) {
  if (request.ids.size() > 16 * kPlacesOnDpu) fail(Errc::limit, "too many leases in one request");
  std::vector<std::shared_ptr<Instance>> held;
  for (const std::string& id : request.ids) {
    held.push_back(find(id));
    if (held.back()) held.back()->renew_lease();
    if (held.back() && request.fresh) held.back()->query_counters();
  }
  const Deadline latest = request.fresh ? kCountersWait : 0ms;
  return [held, latest]() -> std::optional<Frame> {
    const auto settled = [](const auto& one) {
      return !one || (one->counters_fresh() && !one->stopping());
    };
    if (!latest.passed() && !std::all_of(held.begin(), held.end(), settled)) return std::nullopt;
    Reports answer;
    for (const auto& one : held) answer.reports.push_back(one ? one->report() : InstanceReport{});
    return to_frame(answer);
  };
}

std::shared_ptr<Instance> InstanceTable::find(const std::string& id) const {
  const auto entry = instances_.find(id);
  return entry != instances_.end() ? entry->second : nullptr;
}

void InstanceTable::dismiss(const std::string& id) {
  dismissed_.push_back(std::move(instances_.extract(id).mapped()));
  dismissed_.back()->stop();
}

void InstanceTable::stop_all() {
  while (!instances_.empty()) dismiss(std::string(instances_.begin()->first));
}

void InstanceTable::watch(Poller& poller) {
  for (const auto& entry : instances_) entry.second->watch(poller);
  for (const auto& instance : dismissed_) instance->watch(poller);
  metrics_stale_ = metrics_stale_ || !empty();
  if (metrics_stale_) poller.wake_by(next_tick_);
}

void InstanceTable::check() {
  if (next_tick_.passed()) tick();
  for (const auto& entry : instances_) entry.second->check();
  std::erase_if(dismissed_, [this](const auto& instance) {
    instance->check();
    if (!instance->gone()) return false;
    past_usage_ += instance->summary().usage;
    metrics_stale_ = true;
    return true;
  });
}

void InstanceTable::tick() {
  next_tick_ = 1s;
  std::vector<std::string> expired;
  for (const auto& entry : instances_) {
    entry.second->tick();
    if (!entry.second->lease_expired()) continue;
    log_warning("lease", "job {}: no word from its host for {} s", entry.second->request().job,
                machine_.config.grace_s);
    expired.push_back(entry.first);
  }
  for (const std::string& id : expired) dismiss(id);
  write_metrics();
}

void InstanceTable::write_metrics() {
  Metrics metrics{.launches = launches_, .total = past_usage_};
  for (const auto& instance : dismissed_) metrics.total += instance->summary().usage;
  for (const auto& entry : instances_) {
    const InstanceReport now = entry.second->summary();
    metrics.total += now.usage;
    metrics.instances += now.pids.empty() ? 0 : 1;
    metrics.daemons += now.pids.size();
    metrics.memory_bytes += now.memory_bytes;
  }
  metrics_stale_ = false;
  std::string text = format_metrics(metrics);
  if (text == metrics_) return;
  try {
    replace_file(machine_.config.metrics_file, text, 0644);
  } catch (const Error& error) {
    log_warning("metrics", "{}", error.what());
  }
  metrics_ = std::move(text);
}

}  // namespace dpuo::launcher
