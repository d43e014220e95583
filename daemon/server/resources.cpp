#include "daemon/server/resources.hpp"

#include <malloc.h>

#include "common/sys/log.hpp"
#include "common/sys/socket.hpp"

namespace dpuo::daemon {

Resources::Resources(const Startup& startup)
    : setup(startup.setup),
      unstaged(startup.unstaged),
      pool(setup.pool_bytes),
      budget(setup.pool_bytes),
      listening_address_(local_address(startup.listeners.front().get())),
      peer_address_(startup.peer_address) {}

void Resources::warm_up() {
  try {
    const ucx::Transports likely =
        ucx::choose_transports(means(listening_address_).transports, /*crowded=*/false);
    if (likely != 0) start_network(likely, listening_address_);
  } catch (const Error& error) {
    log_debug("daemon", "{}", error.what());  // the first rank will be told
  }
}

// Any other may have the same address on every DPU, as a BlueField's tmfifo_net0 has.
std::vector<std::string> Resources::interfaces(const std::string& address) const {
  std::vector<std::string> names{ucx::interface_with(address)};
  if (peer_address_.empty()) return names;
  std::string to_peers = ucx::interface_with(peer_address_);
  if (to_peers != names.front()) names.push_back(std::move(to_peers));
  return names;
}

ucx::Means Resources::means(const std::string& address) {
  if (!limits_) limits_ = ucx::read_limits(setup.ucx);
  if (ports_.empty()) ports_ = ucx::find_ports();
  return ucx::means_of(*limits_, ports_, interfaces(address));
}

Resources::Network& Resources::start_network(ucx::Transports transports,
                                             const std::string& address) {
  // On DC, UCX invalidates the keys of a failed transfer, and aborts if one was imported.
  const ucx::Purpose purpose{.transports = transports,
                             .interfaces = interfaces(address),
                             .imports_memory = unstaged && (transports & ucx::kDc) == 0};
  return networks_.try_emplace({transports, purpose.interfaces}, purpose, setup.ucx).first->second;
}

const Resources::Network& Resources::network(ucx::Transports transports,
                                             const std::string& address) {
  const ucx::Transports allowed = transports & means(address).transports;
  if (transports == 0 || ucx::choose_transports(allowed, /*crowded=*/true) != transports) {
    fail(Errc::denied, "the ranks chose UCX transports that the daemon may not open");
  }
  Network& network = start_network(transports, address);
  if (!network.pool) {
    network.pool.emplace(network.context, pool.memory().data(), pool.memory().size(),
                         ucx::Registration::Access::read_write);
  }
  return network;
}

const ucx::Context& Resources::shared_memory() {
  if (!shared_memory_) shared_memory_.emplace(ucx::Purpose{});
  return *shared_memory_;
}

void Resources::rest() {
  for (auto& [key, network] : networks_) network.pool.reset();
  ports_.clear();
  pool.trim();
  malloc_trim(0);
}

}  // namespace dpuo::daemon
