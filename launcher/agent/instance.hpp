#pragma once

#include <list>

#include "common/sys/log.hpp"
#include "launcher/agent/daemon_process.hpp"
#include "launcher/agent/enclosure.hpp"
#include "launcher/agent/tenant.hpp"

namespace dpuo::launcher {

// One job's daemons on this DPU. They start and end together; after a failure they can be started
// again, and the log and the totals carry on.
class Instance final : public Tenant {
 public:
  using Tenant::Tenant;
  ~Instance() override;

  // Only while gone(). Throws if no uid is free; any other failure shows in the report.
  void launch(const StartInstance& start, bool may_export);
  void stop() override;
  void watch(Poller& poller) override;
  void check() override;
  void tick() override;

  void query_counters() override;
  [[nodiscard]] bool counters_fresh() const override;
  [[nodiscard]] uint32_t job() const override { return start_.job; }
  [[nodiscard]] InstanceReport summary() const override;
  InstanceReport report() override;

  [[nodiscard]] bool failed() const { return !failure_.empty(); }
  [[nodiscard]] const StartInstance& request() const { return start_; }
  // Whether its ranks may have opened their memory to this DPU, and so to any process on it.
  [[nodiscard]] bool exports_memory() const { return unstaged_ && !gone(); }

 private:
  void start_processes();
  void give_up(const std::string& cause);
  // To the job's log and to the agent's own.
  void note(LogLevel level, const std::string& text);
  void conclude();
  void release();

  StartInstance start_;
  bool unstaged_ = false;
  std::string failure_;
  LogBuffer log_;
  Usage earlier_usage_;
  std::shared_ptr<const Account> account_;
  std::vector<std::shared_ptr<const cpu_set_t>> cpus_;
  std::optional<Enclosure> enclosure_;  // for a site's service, whose children may stray
  std::list<DaemonProcess> processes_;
};

}  // namespace dpuo::launcher
