#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "config/site/site_config.hpp"
#include "launcher/host/programs/carrier.hpp"
#include "launcher/protocol/agent_messages.hpp"

namespace dpuo::launcher {

// Where a DPU's agent is.
struct AgentAddress {
  std::string dpu;
  std::string control;
  LinkSettings link;
  void fields(auto& io) { io(dpu, control, link); }
};

// A warm connection to one agent, made again when it breaks. Any number of threads may call.
// Errors name the DPU, its address and the cause.
class AgentLink {
 public:
  explicit AgentLink(AgentAddress address) : address_(std::move(address)) {}

  void connect(Deadline deadline);
  Frame call(const Frame& request, Deadline deadline);
  // Over a second connection.
  std::variant<OpenedCall, Failure> open_call(const JoinWorkspace& request, Deadline deadline);

  [[nodiscard]] std::chrono::seconds timeout() const {
    return std::chrono::seconds(address_.link.timeout_s);
  }

  std::atomic<bool> renewing = false;  // keeps heartbeats from piling up on a dead DPU

 private:
  class Connection;
  std::shared_ptr<Connection> connection(Deadline deadline);
  // A new one, if the present one is `broken`.
  std::shared_ptr<Carrier> carrier(const std::shared_ptr<Carrier>& broken, Deadline deadline);
  [[noreturn]] void explain(const Error& cause) const;

  AgentAddress address_;
  std::timed_mutex mutex_;  // held while connecting, so that a burst of jobs makes one connection
  std::shared_ptr<Connection> current_;
  std::timed_mutex carrier_mutex_;
  std::shared_ptr<Carrier> carrier_;
};

class LinkPool {
 public:
  std::shared_ptr<AgentLink> get(const AgentAddress& address);

 private:
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<AgentLink>> links_;
};

}  // namespace dpuo::launcher
