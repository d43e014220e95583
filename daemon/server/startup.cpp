#include "daemon/server/startup.hpp"

#include "common/sys/log.hpp"
#include "common/sys/socket.hpp"
#include "common/text/text.hpp"
#include "config/job/rank_setup.hpp"
#include "config/job/variables.hpp"
#include "config/v1/endpoint_file.hpp"

namespace dpuo::daemon {
namespace {

std::optional<uint32_t> number_variable(const char* name, uint32_t max) {
  const auto text = get_variable(name);
  if (!text) return std::nullopt;
  const auto number = parse_number(*text);
  if (!number || *number > max) {
    fail(Errc::invalid, "{}={} is not a number from 0 to {}", name, in_quotes(*text), max);
  }
  return static_cast<uint32_t>(*number);
}

// `peer_host` is empty if peers come to the ranks' address.
void open_ports(Startup& startup, const std::string& peer_host) {
  DaemonSetup& setup = startup.setup;
  startup.listeners.push_back(tcp_listen(setup.address, setup.rank_port));
  setup.rank_port = local_port(startup.listeners.back().get());
  if (!peer_host.empty()) startup.peer_address = resolve_address(peer_host);
  if (!peer_host.empty() || (setup.peer_port != 0 && setup.peer_port != setup.rank_port)) {
    startup.listeners.push_back(
        tcp_listen(peer_host.empty() ? setup.address : peer_host, setup.peer_port));
  }
  setup.peer_port = local_port(startup.listeners.back().get());
}

struct ProcessIds {
  uint32_t global;
  uint32_t local;
  uint32_t per_dpu;
};

std::optional<ProcessIds> process_ids() {
  const auto global = number_variable(kGlobalIdVariable, UINT32_MAX);
  const auto local = number_variable(kLocalIdVariable, UINT16_MAX);
  const auto per_dpu = number_variable(kProcessCountVariable, UINT16_MAX);
  if (!global && !local && !per_dpu) return std::nullopt;
  if (!global || !local || !per_dpu) {
    fail(Errc::invalid, "set all of {}, {} and {}, or none", kGlobalIdVariable, kLocalIdVariable,
         kProcessCountVariable);
  }
  if (*local >= *per_dpu || *global % *per_dpu != *local) {
    fail(Errc::invalid, "global id {} and local id {} do not fit {} service processes per DPU",
         *global, *local, *per_dpu);
  }
  return ProcessIds{*global, *local, *per_dpu};
}

const DpuEndpoint& own_entry(const EndpointFile& file, const std::string& path,
                             const ManualOptions& options, const std::optional<ProcessIds>& ids) {
  const std::string name = options.dpu.value_or(host_name());
  const DpuEndpoint* dpu = file.find_dpu(name);
  // A DPU whose host name is not in the file still knows its place in the list.
  const auto list = get_variable(kDpuListVariable);
  if (dpu == nullptr && !options.dpu && ids && list) {
    const auto names = split(*list, ',');
    const size_t index = ids->global / ids->per_dpu;
    if (index < names.size()) dpu = file.find_dpu(trim(names[index]));
  }
  if (dpu == nullptr) {
    fail(Errc::not_found, "{} lists no DPU named {}; say which one this is with --dpu", path, name);
  }
  return *dpu;
}

}  // namespace

Startup managed_startup(Fd agent) {
  Startup startup{receive_message<DaemonSetup>(agent.get(), std::chrono::seconds(10))};
  if (!startup.setup.log_levels.empty()) set_log_levels(startup.setup.log_levels);
  open_ports(startup, {});
  startup.agent = std::move(agent);
  return startup;
}

Startup manual_startup(const ManualOptions& options) {
  set_log_levels(get_variable("DPU_OFFLOAD_DBG_VERBOSE").value_or("0") != "0" ? "trace"
                                                                              : options.log_levels);
  Startup startup;
  DaemonSetup& setup = startup.setup;
  const auto pool = parse_size(options.pool);
  if (!pool) fail(Errc::invalid, "--pool {} is not a size such as 64M", in_quotes(options.pool));
  setup.pool_bytes = *pool;
  startup.unstaged = options.unstaged;
  setup.secret = read_user_key();
  const auto ids = process_ids();
  setup.index = options.process.value_or(ids ? ids->local : 0);

  std::string peer_host;
  if (const auto path = options.file ? options.file : endpoint_file_from_environment()) {
    const EndpointFile file = EndpointFile::load(*path);
    const DpuEndpoint& dpu = own_entry(file, *path, options, ids);
    if (setup.index >= dpu.rank_ports.size()) {
      fail(Errc::invalid, "{} gives {} no ports for service process {}", *path, dpu.name,
           setup.index);
    }
    setup.dpu = dpu.name;
    setup.address = dpu.address;
    setup.rank_port = dpu.rank_ports[setup.index];
    setup.peer_port = dpu.peer_ports[setup.index];
  } else {
    const auto address = get_variable(kAddressVariable);
    const auto port = number_variable(kPortVariable, UINT16_MAX);
    if (!address || !port) {
      fail(Errc::invalid, "give an endpoint file, or set {}, or {} and {}; see --help",
           kFileVariable, kAddressVariable, kPortVariable);
    }
    setup.dpu = options.dpu.value_or(host_name());
    setup.address = *address;
    setup.rank_port = static_cast<uint16_t>(*port);
    setup.peer_port =
        static_cast<uint16_t>(number_variable(kPeerPortVariable, UINT16_MAX).value_or(0));
    peer_host = get_variable(kPeerAddressVariable).value_or("");
    if (peer_host == setup.address) peer_host.clear();
  }
  open_ports(startup, peer_host);
  return startup;
}

}  // namespace dpuo::daemon
