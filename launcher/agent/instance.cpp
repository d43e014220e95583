#include "launcher/agent/instance.hpp"

#include <algorithm>
#include <csignal>

#include "common/sys/file.hpp"
#include "common/sys/log.hpp"
#include "common/sys/socket.hpp"
#include "config/job/node_setup.hpp"
#include "launcher/agent/instance_folder.hpp"
#include "launcher/agent/service_command.hpp"

namespace dpuo::launcher {

using namespace std::chrono_literals;

Instance::~Instance() {
  release();
}

void Instance::launch(const StartInstance& start, bool may_export) {
  start_ = start;
  unstaged_ = may_export && machine_.config.unstaged && start.service.kind == ServiceKind::builtin;
  // Not the free ones: the count decides how sums round, so other jobs must have no say in it.
  if (start.within_cores) start_.procs = std::min<uint32_t>(start.procs, machine_.cores.size());
  account_ = machine_.accounts.take({start.uid, start.gid});
  failure_.clear();
  log_.forget_last_lines();
  phase_ = Phase::starting;
  phase_ends_ = std::chrono::seconds(start.timeout_s);
  try {
    start_processes();
    note(LogLevel::info, sformat("started {} process(es) of service {} as uid {}", start_.procs,
                                 start.service.name, account_->uid));
    log_.forget_last_lines();  // those are for the daemons' own words
  } catch (const Error& error) {
    give_up(error.what());
  }
}

void Instance::start_processes() {
  const bool builtin = start_.service.kind == ServiceKind::builtin;
  if (!builtin) {
    make_folders(instance_folder(start_.id), 0755);
    replace_file(instance_folder(start_.id) + "/" + kEndpointFileName, start_.endpoint_file, 0644);
    enclosure_.emplace();
  }
  for (uint32_t index = 0; index < start_.procs; ++index) {
    const DaemonSetup setup = daemon_setup(start_, index, machine_.config);
    if (!builtin) {
      // A v1 daemon whose port is busy takes another and reports success.
      tcp_listen(start_.address, setup.rank_port);
      tcp_listen(start_.address, setup.peer_port);
    }
    // Our daemon has one thread; a site's may have many.
    cpus_.push_back(machine_.cores.take(builtin ? 1 : machine_.cores.size() / start_.procs));
    Command command = service_command(start_, index, machine_.config, *account_, *cpus_.back());
    if (unstaged_) command.argv.emplace_back("--avoid-staging");
    const auto start = [&] { processes_.emplace_back(command, setup, builtin, log_); };
    builtin ? start() : enclosure_->with_children_inside(start);
  }
}

void Instance::stop() {
  if (phase_ == Phase::stopping || phase_ == Phase::gone) return;
  phase_ = Phase::stopping;
  phase_ends_ = kTimeToStop;
  for (DaemonProcess& process : processes_) process.ask_to_stop();
  if (enclosure_) enclosure_->signal_all(SIGTERM);
}

void Instance::give_up(const std::string& cause) {
  failure_ = cause;
  stop();
}

void Instance::note(LogLevel level, const std::string& text) {
  log_.add_line(log_line(level, "agent", text));
  if (log_enabled(level, "instance"))
    write_log(level, "instance", sformat("job {}: {}", start_.job, text));
}

void Instance::conclude() {
  for (const DaemonProcess& process : processes_) {
    if (!running() || process.exited_cleanly()) continue;
    failure_ = sformat("daemon {} {}", process.pid(), process.trouble());
  }
  if (failed()) {
    const std::string cause = failure_;
    failure_ += log_.last_lines();
    note(LogLevel::error, cause);
  } else {
    note(LogLevel::info, "the daemons have ended");
  }
  release();
}

void Instance::release() {
  for (const DaemonProcess& process : processes_) earlier_usage_ += process.usage();
  processes_.clear();
  enclosure_.reset();
  cpus_.clear();
  account_.reset();
  if (!start_.id.empty()) remove_tree(instance_folder(start_.id));
  phase_ = Phase::gone;
  phase_ends_ = Deadline::never();
}

void Instance::query_counters() {
  for (DaemonProcess& process : processes_) process.query_counters();
}

bool Instance::counters_fresh() const {
  return std::all_of(processes_.begin(), processes_.end(),
                     std::mem_fn(&DaemonProcess::counters_fresh));
}

void Instance::watch(Poller& poller) {
  for (DaemonProcess& process : processes_) process.watch(poller);
  poller.wake_by(phase_ends_);
}

void Instance::check() {
  for (DaemonProcess& process : processes_) {
    process.check();
    if (phase_ == Phase::stopping || process.trouble().empty()) continue;
    // A v1 daemon leaves with its last client, often by crashing, while its siblings still work.
    if (phase_ == Phase::running && start_.service.kind == ServiceKind::v1) continue;
    give_up(sformat("daemon {} {}", process.pid(), process.trouble()));
  }
  if (phase_ == Phase::starting) {
    if (std::all_of(processes_.begin(), processes_.end(), std::mem_fn(&DaemonProcess::ready))) {
      phase_ = Phase::running;
      phase_ends_ = Deadline::never();
    } else if (phase_ends_.passed()) {
      give_up(sformat("the daemon was not ready after {} s", start_.timeout_s));
      phase_ends_ = 0s;
    }
  }
  if (gone()) return;
  if (std::none_of(processes_.begin(), processes_.end(), std::mem_fn(&DaemonProcess::alive))) {
    if (enclosure_) enclosure_->kill();
    if (!enclosure_ || enclosure_->has_ended()) conclude();
  } else if (phase_ == Phase::stopping && phase_ends_.passed()) {
    for (const DaemonProcess& process : processes_) process.kill_group();
    phase_ends_ = Deadline::never();
  }
}

void Instance::tick() {
  if (!running()) return;
  for (DaemonProcess& process : processes_) process.tick();
}

InstanceReport Instance::summary() const {
  InstanceReport now{.state = InstanceState::ended,
                     .incarnation = incarnation_,
                     .failure = failure_,
                     .usage = earlier_usage_};
  if (phase_ == Phase::starting) now.state = InstanceState::starting;
  if (phase_ == Phase::running) now.state = InstanceState::running;
  for (const DaemonProcess& process : processes_) {
    if (process.alive()) now.pids.push_back(process.pid());
    now.rank_ports.push_back(process.ports().rank_port);
    now.peer_ports.push_back(process.ports().peer_port);
    now.usage += process.usage();
    now.memory_bytes += process.memory_bytes();
  }
  return now;
}

InstanceReport Instance::report() {
  InstanceReport now = summary();
  now.log = log_.take();
  return now;
}

}  // namespace dpuo::launcher
