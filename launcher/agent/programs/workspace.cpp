#include "launcher/agent/programs/workspace.hpp"

#include <sys/socket.h>

#include "common/sys/accounts.hpp"
#include "common/sys/log.hpp"
#include "common/sys/proc_info.hpp"
#include "common/sys/topology.hpp"
#include "launcher/protocol/pass_fds.hpp"

namespace dpuo::launcher {
namespace {

// The enclosure answers without waiting for anything.
constexpr std::chrono::seconds kEnclosurePatience{5};

// Empty if this machine has none.
const std::string& first_bluefield_function() {
  static const std::string kAddress = [] {
    for (const PciFunction& function : pci_functions("")) {
      if (!function.bluefield.empty()) return function.address;
    }
    return std::string();
  }();
  return kAddress;
}

size_t cores_for_programs(const Machine& machine) {
  const uint32_t cores = machine.config.programs.cores;
  return cores != 0 ? cores : machine.cores.size();
}

}  // namespace

Workspace::Workspace(Machine& machine, OpenWorkspace request)
    : Tenant(machine),
      request_(std::move(request)),
      account_(machine.accounts.take({request_.uid, request_.gid})),
      cpus_(machine.cores.take(cores_for_programs(machine))) {
  send_message(enclosure_.link(), setup(), kEnclosurePatience);
  receive_message<Done>(enclosure_.link(), kEnclosurePatience);
  phase_ = Phase::running;
  log_info("programs", "job {}: user {} has a workspace, as uid {}", request_.job,
           in_quotes(request_.user), account_->uid);
}

WorkspaceSetup Workspace::setup() const {
  const ProgramSettings& settings = machine_.config.programs;
  WorkspaceSetup setup{.uid = account_->uid,
                       .gid = account_->gid,
                       .is_job_user = machine_.config.run_as_job && account_->uid == request_.uid,
                       .user = request_.user,
                       .limits = settings.limits,
                       .environment = settings.environment};
  for (const std::string& name : settings.groups) {
    const std::optional<uint32_t> group = group_id(name);
    if (!group) {
      fail(Errc::not_found, "programs.groups in its agent.toml names {}, which is no group there",
           in_quotes(name));
    }
    setup.groups.push_back(*group);
  }
  for (uint32_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, cpus_.get())) setup.cpus.push_back(cpu);
  }
  return setup;
}

CallOpened Workspace::open_call(Lanes& lanes, uint64_t call, bool wants_port) {
  if (static_cast<size_t>(calls_.use_count()) > kMaxCallsOfJob) {
    fail(Errc::limit, "this job already runs {} programs there, which is the limit",
         kMaxCallsOfJob);
  }
  const ProgramSettings& settings = machine_.config.programs;
  const std::shared_ptr<const uint16_t> port = wants_port ? machine_.ports.take() : nullptr;
  CallOpened opened{.port = port ? *port : uint16_t{0},
                    .dpu_pci = settings.pci.empty() ? first_bluefield_function() : settings.pci,
                    .limits = settings.limits};
  const auto held = std::make_shared<std::pair<std::shared_ptr<int>, decltype(port)>>(calls_, port);
  const std::vector<Fd> ends = lanes.add_call(call, held);
  try {
    send_message(enclosure_.link(), ServeCall{}, kEnclosurePatience);
    send_fds(enclosure_.link(), ends, kEnclosurePatience);
  } catch (const Error&) {
    enclosure_.kill();  // half a message may have gone
    throw;
  }
  return opened;
}

void Workspace::stop() {
  if (!running()) return;
  phase_ = Phase::stopping;
  phase_ends_ = kTimeToStop;
  // Left to end them itself, it can count the CPU time of the last processes.
  shutdown(enclosure_.link(), SHUT_WR);
}

void Workspace::watch(Poller& poller) {
  if (link_open_) poller.watch(enclosure_.link(), POLLIN, [this] { read_link(); });
  poller.wake_by(phase_ends_);
}

void Workspace::read_link() {
  link_open_ = input_.read_from(enclosure_.link());
  while (const auto frame = input_.next()) use_ = frame->as<WorkspaceUse>();
}

void Workspace::check() {
  if (gone()) return;
  if (!enclosure_.has_ended()) {
    if (!phase_ends_.passed()) return;
    enclosure_.kill();
    phase_ends_ = Deadline::never();
    return;
  }
  if (running()) failure_ = "the job's programs were killed, and their folder is lost";
  phase_ = Phase::gone;
  phase_ends_ = Deadline::never();
  link_open_ = false;
  use_ = {.cpu_ms = std::max(use_.cpu_ms, enclosure_.cpu_ms())};
  pids_.clear();
  account_.reset();
  cpus_.reset();
}

void Workspace::query_counters() {
  if (!running()) return;
  pids_.clear();
  for (const pid_t member : namespace_members(enclosure_.pid())) {
    const std::optional<ProcessInfo> process = process_info(member);
    if (process && member != enclosure_.pid() && process->name != kRunnerName) {
      pids_.push_back(member);
    }
  }
}

InstanceReport Workspace::summary() const {
  return {.state = running() ? InstanceState::running : InstanceState::ended,
          .incarnation = incarnation_,
          .failure = failure_,
          .pids = pids_,
          .usage = {.cpu_ms = use_.cpu_ms},
          .memory_bytes = use_.memory_bytes};
}

}  // namespace dpuo::launcher
