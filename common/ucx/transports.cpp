#include "common/ucx/transports.hpp"

#include <algorithm>

#include "common/sys/error.hpp"
#include "common/text/text.hpp"

namespace dpuo::ucx {
namespace {

constexpr size_t kMaxGroundsBytes = 280;  // two of them fit into one rank's failure

struct Name {
  std::string_view text;
  Transports transports;
};

// With these names RC and DC bring UD along to connect, but never for data.
constexpr Name kNamesToOpen[] = {{"rc_v", kRcVerbs}, {"rc_x", kRcMlx5}, {"dc_x", kDc},
                                 {"ud_v", kUdVerbs}, {"ud_x", kUdMlx5}, {"tcp", kTcp},
                                 {"sysv", kSysv},    {"cma", kCma}};
constexpr Name kOtherNames[] = {{"rc_verbs", kRcVerbs},
                                {"rc_mlx5", kRcMlx5},
                                {"dc_mlx5", kDc},
                                {"ud_verbs", kUdVerbs},
                                {"ud_mlx5", kUdMlx5},
                                {"rc", kRc},
                                {"dc", kDc},
                                {"ud", kUd},
                                {"ib", kRdma},
                                {"sm", kSharedMemory},
                                {"shm", kSharedMemory},
                                {"mm", kSysv}};

struct List {
  explicit List(std::string_view text) {
    text = trim(text);
    excludes = text.starts_with('^');
    for (const std::string_view name : split(text.substr(excludes ? 1 : 0), ',')) {
      names.push_back(trim(name));
    }
    if (!excludes && std::ranges::count(names, "all") != 0) {
      excludes = true;
      names.clear();
    }
  }

  [[nodiscard]] bool has_device(std::string_view device) const {
    const std::string_view without_port = device.substr(0, device.find(':'));
    return std::ranges::count(names, device) + std::ranges::count(names, without_port) != 0;
  }

  [[nodiscard]] Transports transports() const {
    Transports named = 0;
    for (std::string_view name : names) {
      if (name.starts_with('\\')) name.remove_prefix(1);  // UCX's mark for "not an alias"
      for (const Name& known : kNamesToOpen) named |= known.text == name ? known.transports : 0;
      for (const Name& known : kOtherNames) named |= known.text == name ? known.transports : 0;
    }
    return named;
  }

  bool excludes = false;
  std::vector<std::string_view> names;
};

std::string describe(const Limits& limits, const std::vector<Port>& ports,
                     const std::vector<std::string>& interfaces) {
  std::vector<std::string> parts;
  for (const auto* kind : {&limits.transports, &limits.devices}) {
    for (const Limit& limit : *kind) {
      if (limit.list != "all") parts.push_back(limit.origin + " is " + in_quotes(limit.list));
    }
  }
  parts.push_back("TCP would use " + join(interfaces, " and "));
  parts.push_back(ports.empty() ? "no RDMA port is active"
                                : "RDMA has " + join(names_of(ports), " "));
  return join(parts, ", ").substr(0, kMaxGroundsBytes);
}

}  // namespace

bool Limits::allow_device(const std::string& name) const {
  return std::ranges::all_of(devices, [&](const Limit& limit) {
    const List list(limit.list);
    return list.has_device(name) != list.excludes;
  });
}

std::vector<Port> Limits::allowed(std::vector<Port> ports) const {
  std::erase_if(ports, [this](const Port& port) { return !allow_device(port.name); });
  return ports;
}

Means means_of(const Limits& limits, const std::vector<Port>& ports,
               const std::vector<std::string>& interfaces) {
  Means means{kRdma | kTcp | kSharedMemory, false, describe(limits, ports, interfaces)};
  for (const Limit& limit : limits.transports) {
    const List list(limit.list);
    means.transports &= list.excludes ? ~list.transports() : list.transports();
    if (!list.excludes && (list.transports() & kTcp) != 0) means.asks_for_tcp = true;
  }
  if (limits.allowed(ports).empty()) means.transports &= ~kRdma;
  for (const std::string& interface : interfaces) {
    if (!limits.allow_device(interface)) means.transports &= ~kTcp;
    for (const Limit& limit : limits.devices) {
      const List list(limit.list);
      if (!list.excludes && list.has_device(interface)) means.asks_for_tcp = true;
    }
  }
  return means;
}

Transports in_common(const Means& rank, const Means& daemon) {
  const Transports both = rank.transports & daemon.transports;
  if ((both & (kRdma | kTcp)) == 0) {
    fail(Errc::denied,
         "no UCX transport is allowed at both ends (here {}; there {}). DPU_OFFLOAD_UCX_TLS and "
         "DPU_OFFLOAD_UCX_NET_DEVICES replace this end's settings, and leave the MPI's alone",
         rank.grounds, daemon.grounds);
  }
  if (rank.asks_for_tcp || daemon.asks_for_tcp) return both;
  if ((both & kRdma) == 0) {
    fail(
        Errc::denied,
        "there is no RDMA between them, and TCP is used only on request. Set TLS = \"tcp\" under "
        "[ucx] in site.toml, or DPU_OFFLOAD_UCX_TLS=tcp in the job. Each rank and daemon then "
        "opens a port through which whoever reaches it can write to its memory (here {}; there {})",
        rank.grounds, daemon.grounds);
  }
  return both & ~kTcp;
}

Transports choose_transports(Transports allowed, bool crowded) {
  // RC stays beside DC, for adapters that have no DC.
  if (crowded && (allowed & kDc) != 0) return allowed & (kDc | kRc);
  for (const Transports kind : {kRc, kDc, kUd, kTcp}) {
    if ((allowed & kind) != 0) return allowed & kind;
  }
  return 0;
}

std::string tls_value(Transports transports) {
  std::vector<std::string> names;
  for (const Name& name : kNamesToOpen) {
    if ((transports & name.transports) != 0) names.emplace_back(name.text);
  }
  return join(names, ",");
}

const char* name_of(Transports chosen) {
  if ((chosen & kDc) != 0) return (chosen & kRc) != 0 ? "DC/RC" : "DC";
  if ((chosen & kRc) != 0) return "RC";
  return (chosen & kUd) != 0 ? "UD" : "TCP";
}

}  // namespace dpuo::ucx
