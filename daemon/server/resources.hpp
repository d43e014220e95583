#pragma once

#include <map>
#include <optional>

#include "common/ucx/memory.hpp"
#include "daemon/memory/budget.hpp"
#include "daemon/memory/pool.hpp"
#include "daemon/server/poller.hpp"
#include "daemon/server/startup.hpp"

namespace dpuo::daemon {

// What a daemon's sessions share.
class Resources {
 public:
  struct Network {
    Network(const ucx::Purpose& purpose, const Settings& site)
        : context(purpose, site), imports_memory(purpose.imports_memory) {}
    ucx::Context context;
    bool imports_memory;
    std::optional<ucx::Registration> pool;  // while sessions use it
  };

  explicit Resources(const Startup& startup);

  // Starts UCX after the launch has heard that we are ready, and before the ranks come.
  void warm_up();
  // `address` is the one of ours that the ranks have called.
  ucx::Means means(const std::string& address);
  const Network& network(ucx::Transports transports, const std::string& address);
  const ucx::Context& shared_memory();
  // Gives back the memory that sessions used. Only when there is none.
  void rest();

  const DaemonSetup setup;
  const bool unstaged;
  Poller poller;
  Pool pool;
  Budget budget;
  DaemonCounters counters;
  bool counters_due = false;  // the agent should get them unasked

 private:
  [[nodiscard]] std::vector<std::string> interfaces(const std::string& address) const;
  Network& start_network(ucx::Transports transports, const std::string& address);

  std::string listening_address_;
  std::string peer_address_;
  std::vector<ucx::Port> ports_;
  std::optional<ucx::Limits> limits_;
  std::map<std::pair<ucx::Transports, std::vector<std::string>>, Network> networks_;
  std::optional<ucx::Context> shared_memory_;
};

}  // namespace dpuo::daemon
