#include "launcher/agent/service_command.hpp"

#include <grp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "common/sys/confine.hpp"
#include "common/sys/file.hpp"
#include "common/sys/rdma.hpp"
#include "common/sys/socket.hpp"
#include "common/text/host_list.hpp"
#include "common/text/text.hpp"
#include "config/job/fields.hpp"
#include "config/job/node_setup.hpp"
#include "config/job/options.hpp"
#include "config/job/variables.hpp"
#include "launcher/agent/tenant.hpp"
#include "launcher/protocol/memory_cap.hpp"

namespace dpuo::launcher {
namespace {

Settings v1_variables(const StartInstance& start, uint32_t index) {
  const std::string file = dpu_file_path(kEndpointFileName);
  Settings variables{
      {kFileVariable, file},
      {kSecondFileVariable, file},
      {kAddressVariable, start.address},
      {kPortVariable, std::to_string(fixed_port(start.service.rank_port, index))},
      {kPeerAddressVariable, start.address},
      {kPeerPortVariable, std::to_string(fixed_port(start.service.peer_port, index))},
      {kGlobalIdVariable, std::to_string(uint64_t{start.dpu_index} * start.procs + index)},
      {kLocalIdVariable, std::to_string(index)},
      {kProcessCountVariable, std::to_string(start.procs)}};
  if (start.dpu_list.size() <= kMaxDpuListBytes) {
    variables.emplace_back(kDpuListVariable, start.dpu_list);
  }
  return variables;
}

bool confine(Account account, const cpu_set_t& cpus, rlim_t memory) {
  umask(077);
  return chdir("/") == 0 && sched_setaffinity(0, sizeof cpus, &cpus) == 0 &&
         cap_own_memory(memory) && setgroups(0, nullptr) == 0 &&
         drop_privileges(account.uid, account.gid);
}

// Only text, so that a host cannot bring a library for an allowed program to load.
bool is_service_file(const Settings::value_type& file) {
  return is_service_name(file.first) && file.second.find('\0') == std::string::npos;
}

void check_consent(const Service& service, const AgentConfig& config) {
  const auto allowed = std::ranges::find(config.services, service.name, &AllowedService::name);
  const std::string& program = service.command.front();
  if (allowed == config.services.end() || allowed->program != program) {
    fail(Errc::denied, "its agent.toml does not list {} = {} under [services]", service.name,
         in_quotes(program));
  }
  for (const std::string& group : service.groups) {
    if (std::ranges::count(allowed->groups, group) > 0) continue;
    fail(Errc::denied,
         "its agent.toml does not allow service {0} the group {1}. For that, list it under "
         "[services] as {0} = {{ program = {2}, groups = [{1}] }}",
         service.name, in_quotes(group), in_quotes(program));
  }
}

void check_site_service(const StartInstance& start, const AgentConfig& config) {
  const Service& service = start.service;
  if (service.command.empty() || start.files.size() > kMaxServiceFiles ||
      !std::ranges::all_of(start.files, is_service_file)) {
    fail(Errc::invalid, "the request to start a site's service is malformed");
  }
  check_consent(service, config);
  if (service.kind == ServiceKind::v1 && !host_name().starts_with(start.dpu)) {
    fail(Errc::invalid, "a v1 daemon finds itself by its host name, {}, which must begin with {}",
         host_name(), start.dpu);
  }
}

}  // namespace

void check_start(const StartInstance& start, const AgentConfig& config) {
  if (!is_tenant_id(start.id) || start.procs < 1 || start.procs > kMaxProcs ||
      !is_ip_address(start.address) || !is_service_name(start.service.name) ||
      std::max(start.service.rank_port, start.service.peer_port) + start.procs > UINT16_MAX + 1U) {
    fail(Errc::invalid, "the request to start daemons is malformed");
  }
  check_host_name(start.dpu);
  if (start.service.kind != ServiceKind::builtin) check_site_service(start, config);
}

uint16_t fixed_port(uint16_t first, uint32_t index) {
  return first == 0 ? 0 : static_cast<uint16_t>(first + index);
}

Settings process_fields(const StartInstance& start, uint16_t port) {
  Settings fields{{"port", std::to_string(port)}};
  add_unless_set(fields, start.pair);
  return fields;
}

Execute service_program(const StartInstance& start, uint32_t index, uint16_t port) {
  const Service& service = start.service;
  const Settings fields = process_fields(start, port);
  Execute request{.words = service.command,
                  .wiring = Wiring::by_line,
                  .awaited_port = service.readiness == Readiness::port ? port : uint16_t{0},
                  .folder = "/",
                  .ends_all = true};
  // Not in the first word, which must stay the program that agent.toml allows.
  for (size_t i = 1; i < request.words.size(); ++i) {
    request.words[i] = fill_word(request.words[i], fields);
  }
  if (service.rank_port != 0) request.environment = v1_variables(start, index);
  add_unless_set(request.environment, service.environment);
  add_unless_set(request.environment, variables_of_fields(fields, "dpu"));
  add_unless_set(request.environment, {{kLocalIdVariable, std::to_string(index)},
                                       {kProcessCountVariable, std::to_string(start.procs)}});
  return request;
}

Command daemon_command(const AgentConfig& config, Account account, const cpu_set_t& cpus) {
  Command command{.argv = {parent_folder(own_program()) + "/dpu-offload-daemon", "--managed"}};
  // UCX's memory hooks serve only the cache of RDMA registrations, and take 40 ms to install.
  if (!has_rdma_device()) command.environment.emplace_back("UCX_MEM_EVENTS", "n");
  // An all-to-all frees hundreds of small blocks at once, and malloc's quick lists hold only 7.
  command.environment.emplace_back("GLIBC_TUNABLES", "glibc.malloc.tcache_count=256");
  command.environment.emplace_back("PATH", kSystemPath);
  command.prepare = [account, cpus, memory = config.memory_max, agent = getpid()] {
    // Changing the uid clears the parent-death signal, so that is set afterwards.
    return confine(account, cpus, memory) && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
           getppid() == agent;
  };
  return command;
}

DaemonSetup daemon_setup(const StartInstance& start, uint32_t index, const AgentConfig& config) {
  return {.dpu = start.dpu,
          .job = std::to_string(start.job),
          .address = start.address,
          .rank_port = fixed_port(start.service.rank_port, index),
          .peer_port = fixed_port(start.service.peer_port, index),
          .secret = start.secret,
          .index = index,
          .count = start.procs,
          .pool_bytes = config.pool_bytes,
          .ucx = config.ucx,
          .log_levels = config.daemon_log_levels};
}

}  // namespace dpuo::launcher
