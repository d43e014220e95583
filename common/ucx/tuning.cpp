#include "common/ucx/tuning.hpp"

#include <algorithm>

#include "common/text/format.hpp"
#include "common/text/text.hpp"

namespace dpuo::ucx {
namespace {

constexpr uint64_t kMaxCachedBytes = uint64_t{256} << 20;

// UCX's lists are "all", "a,b" or "^a,b".
bool allows(std::string_view list, const auto& is_it) {
  const bool negated = list.starts_with('^');
  if (negated) list.remove_prefix(1);
  return list == "all" || std::ranges::any_of(split(list, ','), is_it) != negated;
}

bool allows_rdma(std::string_view tls) {
  const auto allows_kind = [tls](std::string_view kind) {
    return allows(tls,
                  [kind](std::string_view name) { return name == "ib" || name.starts_with(kind); });
  };
  return allows_kind("rc") || allows_kind("dc");
}

std::vector<std::string> among(std::string_view net_devices, std::vector<std::string> names) {
  std::erase_if(names, [net_devices](const std::string& name) {
    return !allows(net_devices, [&](std::string_view listed) { return listed == name; });
  });
  return names;
}

// Old releases know a transport's settings only without its prefix.
std::string prefixed(const char* prefix, const char* name, const Circumstances& here) {
  return sformat("{}{}", here.ucx_minor >= 16 ? prefix : "", name);
}

void tune_rdma(const Purpose& purpose, const Circumstances& here, Settings& settings) {
  if (here.hears_of_munmap) {
    // What the cache keeps stays pinned, and the host MPI shares the limit.
    settings.emplace_back("RCACHE_MAX_SIZE",
                          std::to_string(std::min(kMaxCachedBytes, here.memlock / 8)));
  } else {
    // Open MPI can tell UCX that it reports munmap() and then stop doing so. A cached registration
    // would then name freed pages.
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
    // What a rank sends itself may lie in memory that cannot be registered.
    settings.emplace_back("ZCOPY_THRESH", "inf");
  } else {
    set("RX_QUEUE_LEN", "1023");
    set("TX_BUFS_GROW", "256");
    // From this UCX tells when DC is better than a queue pair for each peer.
    settings.emplace_back("NUM_EPS", std::to_string(purpose.endpoints));
  }
}

}  // namespace

Tuning tune(const Purpose& purpose, const Circumstances& here) {
  std::vector<std::string> ports;
  for (const Port& port : here.adapters.ports) ports.push_back(port.name);
  ports = among(here.net_devices, std::move(ports));
  const std::vector<std::string> interfaces = among(here.net_devices, here.adapters.interfaces);

  Tuning tuning{.uses_rdma = !ports.empty() && allows_rdma(here.tls)};
  Settings& settings = tuning.settings;
  // Keep-alive messages may go over UD, which a suspended rank cannot acknowledge. Unified mode,
  // which a job may set for its MPI, assumes equal devices at both ends.
  settings = {{"KEEPALIVE_INTERVAL", "inf"}, {"UNIFIED_MODE", "n"}};
  // These releases' new protocols emulate get in software on an endpoint with error handling, even
  // over RDMA. The old protocols do not.
  if (here.ucx_minor >= 16 && here.ucx_minor <= 19) settings.emplace_back("PROTO_ENABLE", "n");
  // UCX warns of a setting for a transport that it does not open.
  if (!interfaces.empty() && allows(here.tls, [](auto name) { return name == "tcp"; })) {
    // With a whole chunk and its headers in one segment, TCP needs no reassembly buffer.
    settings.emplace_back(prefixed("TCP_", "TX_SEG_SIZE", here), "132K");
    settings.emplace_back(prefixed("TCP_", "RX_SEG_SIZE", here), "132K");
  }
  if (!tuning.uses_rdma) {
    // RDMA moves a rendezvous without copies. Over TCP it only adds round trips.
    settings.emplace_back("RNDV_THRESH", "inf");
    // UCX 1.23 aborts the rank when a send without a copy finds its daemon dead.
    if (purpose.rank_of && here.ucx_minor > 18) settings.emplace_back("ZCOPY_THRESH", "inf");
    return tuning;
  }
  tune_rdma(purpose, here, settings);

  // UCX registers a buffer on every adapter. Through another one the data would cross the wire, and
  // the word that it is there could overtake it.
  if (!purpose.rank_of) return tuning;
  std::vector<std::string> own = among(here.net_devices, ports_of(*purpose.rank_of, here.adapters));
  if (!own.empty() && own.size() < ports.size()) {
    own.insert(own.end(), interfaces.begin(), interfaces.end());
    tuning.net_devices = join(own, ",");
    settings.emplace_back("WARN_INVALID_CONFIG", "n");  // of interfaces that are down
  }
  return tuning;
}

}  // namespace dpuo::ucx
