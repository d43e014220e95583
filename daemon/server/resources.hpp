#pragma once

#include <optional>

#include "common/protocol/daemon_link.hpp"
#include "common/ucx/memory.hpp"
#include "daemon/memory/budget.hpp"
#include "daemon/memory/pool.hpp"
#include "daemon/server/poller.hpp"

namespace dpuo::daemon {

// What a daemon's sessions share.
class Resources {
 public:
  Resources(DaemonSetup settings, bool avoid_staging)
      : setup(std::move(settings)),
        unstaged(avoid_staging),
        pool(setup.pool_bytes),
        budget(setup.pool_bytes) {}

  // Starts UCX after the launch has heard that we are ready, and before the ranks come.
  void warm_up();
  // For a session that may have this many ranks and peers here.
  const ucx::Context& network(size_t endpoints);
  // After network().
  [[nodiscard]] const ucx::Registration& registered_pool() const { return *registered_pool_; }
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
  void start_network(size_t endpoints);

  std::optional<ucx::Context> network_;
  size_t tuned_for_ = 0;  // endpoints
  std::optional<ucx::Context> shared_memory_;
  std::optional<ucx::Registration> registered_pool_;
};

}  // namespace dpuo::daemon
