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
#include "config/job/node_setup.hpp"
#include "config/job/options.hpp"
#include "config/job/variables.hpp"
#include "launcher/agent/instance_folder.hpp"
#include "launcher/agent/tenant.hpp"

namespace dpuo::launcher {
namespace {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kCanCapMemory = false;  // a sanitizer maps terabytes of shadow memory
#else
constexpr bool kCanCapMemory = true;
#endif

Settings site_environment(const StartInstance& start, uint32_t index) {
  const std::string file = instance_folder(start.id) + "/" + kEndpointFileName;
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
  const rlimit data{memory, memory};
  umask(077);
  return chdir("/") == 0 && sched_setaffinity(0, sizeof cpus, &cpus) == 0 &&
         (!kCanCapMemory || setrlimit(RLIMIT_DATA, &data) == 0) && setgroups(0, nullptr) == 0 &&
         drop_privileges(account.uid, account.gid);
}

void check_site_service(const StartInstance& start, const AgentConfig& config) {
  const Service& service = start.service;
  if (service.command.empty() || service.rank_port == 0) {
    fail(Errc::invalid, "a site's service needs a command and ports");
  }
  const std::pair entry{service.name, service.command.front()};
  if (std::find(config.services.begin(), config.services.end(), entry) == config.services.end()) {
    fail(Errc::denied, "its agent.toml does not list {} = {} under [services]", service.name,
         in_quotes(entry.second));
  }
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

Command service_command(const StartInstance& start, uint32_t index, const AgentConfig& config,
                        Account account, const cpu_set_t& cpus) {
  Command command;
  if (start.service.kind == ServiceKind::builtin) {
    command.argv = {parent_folder(own_program()) + "/dpu-offload-daemon", "--managed"};
    // UCX's memory hooks serve only the cache of RDMA registrations, and take 40 ms to install.
    if (!has_rdma_device()) command.environment = {{"UCX_MEM_EVENTS", "n"}};
  } else {
    command.argv = start.service.command;
    command.environment = site_environment(start, index);
    add_unless_set(command.environment, start.service.environment);
  }
  add_unless_set(command.environment, {{"PATH", kSystemPath}});
  const bool enclosed = start.service.kind != ServiceKind::builtin;
  command.prepare = [account, cpus, enclosed, memory = config.memory_max, agent = getpid()] {
    if (enclosed) return mount_own_proc() && confine(account, cpus, memory);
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
