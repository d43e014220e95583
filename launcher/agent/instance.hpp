#pragma once

#include <list>

#include "common/sys/log.hpp"
#include "launcher/agent/daemon_process.hpp"
#include "launcher/agent/resources.hpp"

namespace dpuo::launcher {

struct Machine {
  explicit Machine(AgentConfig settings) : config(std::move(settings)) {}
  AgentConfig config;
  Accounts accounts{config};
  Cores cores;
};

// One job's daemons on this DPU. They start and end together; after a failure they can be started
// again, and the log and the totals carry on.
class Instance {
 public:
  explicit Instance(Machine& machine);
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance();

  // Only while gone(). Throws if no uid is free; any other failure shows in the report.
  void launch(const StartInstance& start);
  void stop();
  void renew_lease();
  void query_counters();

  void watch(Poller& poller);
  void check();
  void tick();

  [[nodiscard]] bool running() const { return phase_ == Phase::running; }
  [[nodiscard]] bool gone() const { return phase_ == Phase::gone; }
  [[nodiscard]] bool stopping() const { return phase_ == Phase::stopping; }
  [[nodiscard]] bool failed() const { return !failure_.empty(); }
  [[nodiscard]] bool lease_expired() const { return lease_.passed(); }
  [[nodiscard]] bool counters_fresh() const;
  [[nodiscard]] const StartInstance& request() const { return start_; }

  [[nodiscard]] InstanceReport summary() const;
  // The summary, and the log that has not been reported yet.
  InstanceReport report();

 private:
  enum class Phase { starting, running, stopping, gone };
  void start_processes();
  void give_up(const std::string& cause);
  // To the job's log and to the agent's own.
  void note(LogLevel level, const std::string& text);
  void conclude();
  void release();

  Machine& machine_;
  std::string incarnation_;
  StartInstance start_;
  Phase phase_ = Phase::gone;
  Deadline phase_ends_ = Deadline::never();
  Deadline lease_ = Deadline::never();
  std::string failure_;
  LogBuffer log_;
  Usage earlier_usage_;
  std::shared_ptr<const Account> account_;
  std::vector<std::shared_ptr<const cpu_set_t>> cpus_;
  std::list<DaemonProcess> processes_;
};

}  // namespace dpuo::launcher
