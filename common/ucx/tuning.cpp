#include "common/ucx/tuning.hpp"

#include <algorithm>

#include "common/sys/error.hpp"
#include "common/text/text.hpp"

namespace dpuo::ucx {
namespace {

constexpr uint64_t kMaxCachedBytes = uint64_t{256} << 20;

// Old releases know a transport's settings only without its prefix.
std::string prefixed(const char* prefix, const char* name, const Circumstances& here) {
  return sformat("{}{}", here.ucx_minor >= 16 ? prefix : "", name);
}

// UCX warns of a setting for a transport that it does not open.
bool applies_to(Transports transports, std::string_view setting) {
  constexpr std::pair<std::string_view, Transports> kPrefixes[] = {
      {"TCP_", kTcp}, {"IB_", kRdma}, {"UD_", kRdma}, {"RC_", kRc}, {"DC_", kDc}};
  return std::ranges::none_of(kPrefixes, [&](const auto& prefix) {
    return setting.starts_with(prefix.first) && (transports & prefix.second) == 0;
  });
}

void tune_shared_memory(Settings& settings) {
  settings.emplace_back("PROTO_ENABLE", "y");
  settings.emplace_back("RCACHE_ENABLE", "n");
  // Only the wire-up uses the queue, whose default of 4 MiB takes milliseconds to set up.
  settings.emplace_back("SYSV_FIFO_SIZE", "16");
  settings.emplace_back("SYSV_RX_BUFS_GROW", "32");
}

void tune_tcp(const Purpose& purpose, const Circumstances& here, Settings& settings) {
  // With a whole chunk and its headers in one segment, TCP needs no reassembly buffer.
  settings.emplace_back(prefixed("TCP_", "TX_SEG_SIZE", here), "132K");
  settings.emplace_back(prefixed("TCP_", "RX_SEG_SIZE", here), "132K");
  // RDMA moves a rendezvous without copies. Over TCP it only adds round trips.
  settings.emplace_back("RNDV_THRESH", "inf");
  // UCX 1.23 aborts the rank when a send without a copy finds its daemon dead.
  if (purpose.rank_of && here.ucx_minor > 18) settings.emplace_back("ZCOPY_THRESH", "inf");
}

void tune_rdma(const Purpose& purpose, const Circumstances& here, Settings& settings) {
  if (here.hears_of_munmap) {
    // What the cache keeps stays pinned, and the host MPI shares the limit.
    settings.emplace_back("RCACHE_MAX_SIZE",
                          std::to_string(std::min(kMaxCachedBytes, here.memlock / 8)));
  } else {
    // A cached registration would name freed pages.
    settings.emplace_back("RCACHE_ENABLE", "n");
    if (here.ucx_minor < 16) settings.emplace_back("REG_METHODS", "direct");
  }
  // By default each transport of each worker pins 40 MiB for its queues.
  const auto set = [&](const char* name, const char* value) {
    settings.emplace_back(prefixed("IB_", name, here), value);
  };
  if (purpose.rank_of) {
    set("RX_QUEUE_LEN", "64");
    set("RX_MAX_BATCH", "16");
    set("RX_BUFS_GROW", "96");
    set("TX_QUEUE_LEN", "128");
    set("TX_BUFS_GROW", "128");
    set("NUM_PATHS", "1");  // each would cost the DPU a queue pair
    // What a rank sends itself may lie in memory that cannot be registered.
    settings.emplace_back("ZCOPY_THRESH", "inf");
  } else {
    set("RX_QUEUE_LEN", "1023");
    set("TX_BUFS_GROW", "256");
  }
}

std::string net_devices(const Purpose& purpose, const Circumstances& here) {
  if (purpose.transports == kSharedMemory) return "all";  // of which it opens none
  if (purpose.transports == kTcp) return join(purpose.interfaces, ",");
  const std::vector<Port> ports = here.limits.allowed(here.ports);
  if (ports.empty()) fail(Errc::unreachable, "no RDMA port is active any more");
  // Writes that enter a host through two PCI functions can pass each other, so with a second port
  // the word that a block has arrived could overtake the block.
  if (purpose.rank_of) {
    return best_port(ports, card_of(*purpose.rank_of, here.ports), purpose.interfaces.front()).name;
  }
  return join(names_of(ports), ",");
}

}  // namespace

Tuning tune(const Purpose& purpose, const Circumstances& here) {
  Tuning tuning;
  // UCX prefers DC to RC from about 60 endpoints on, and both ends must see it alike.
  tuning.fixed = {{"TLS", tls_value(purpose.transports)},
                  {"NET_DEVICES", net_devices(purpose, here)},
                  {"NUM_EPS", (purpose.transports & kDc) != 0 ? "512" : "1"}};

  // Keep-alive messages may go over UD, which a suspended rank cannot acknowledge. Unified mode
  // assumes equal devices at both ends. An adapter need not have every transport that we name.
  Settings& settings = tuning.preferred;
  settings = {{"KEEPALIVE_INTERVAL", "inf"}, {"UNIFIED_MODE", "n"}, {"WARN_INVALID_CONFIG", "n"}};
  if (purpose.transports == kSharedMemory) {
    tune_shared_memory(settings);
    return tuning;
  }
  // These releases' new protocols emulate get in software on an endpoint with error handling, even
  // over RDMA. The old protocols do not.
  if (here.ucx_minor >= 16 && here.ucx_minor <= 19) settings.emplace_back("PROTO_ENABLE", "n");
  purpose.transports == kTcp ? tune_tcp(purpose, here, settings)
                             : tune_rdma(purpose, here, settings);
  for (const auto& setting : here.site) {
    if (applies_to(purpose.transports, setting.first)) settings.push_back(setting);
  }
  return tuning;
}

}  // namespace dpuo::ucx
