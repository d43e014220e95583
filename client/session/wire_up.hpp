#pragma once

#include <dpu_offload.h>

#include <functional>

#include "client/session/connection.hpp"

namespace dpuo::client {

struct WiredUp {
  std::unique_ptr<Connection> connection;
  Roster roster;
  std::vector<uint32_t> host_of;
  std::string ranks_key;
};

// Brings all ranks into one session with their daemons. It returns on all ranks, or throws the same
// error on all: a rank that fails still takes part in the exchanges. `prepare` is for whatever else
// may fail on one rank alone.
WiredUp wire_up(const dpuo_bootstrap& bootstrap, const std::function<void(Connection&)>& prepare);

}  // namespace dpuo::client
