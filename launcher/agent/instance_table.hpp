#pragma once

#include <map>

#include "launcher/agent/instance.hpp"

namespace dpuo::launcher {

// Gives a request's answer once there is one. It is asked again after every event.
using PendingAnswer = std::function<std::optional<Frame>()>;

// The DPU's instances, and what each request of a launcher does to them.
class InstanceTable {
 public:
  explicit InstanceTable(const AgentConfig& config) : machine_(config) {}

  PendingAnswer handle(const Frame& request);

  void watch(Poller& poller);
  void check();
  void stop_all();
  [[nodiscard]] bool empty() const { return instances_.empty() && dismissed_.empty(); }

 private:
  PendingAnswer start(const StartInstance& request);
  PendingAnswer stop(const StopInstance& request);
  PendingAnswer renew(const Renew& request);
  [[nodiscard]] AgentInfo describe() const;
  [[nodiscard]] const Instance* port_holder(const StartInstance& request) const;
  [[nodiscard]] std::shared_ptr<Instance> find(const std::string& id) const;
  void dismiss(const std::string& id);
  void tick();
  void write_metrics();

  Machine machine_;
  std::map<std::string, std::shared_ptr<Instance>> instances_;
  std::vector<std::shared_ptr<Instance>> dismissed_;  // no longer wanted, and not yet gone
  Deadline next_tick_ = std::chrono::seconds(0);
  bool metrics_stale_ = true;
  uint64_t launches_ = 0;
  Usage past_usage_;
  std::string metrics_;
};

}  // namespace dpuo::launcher
