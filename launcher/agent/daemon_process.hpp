#pragma once

#include "common/sys/fd.hpp"
#include "common/sys/process.hpp"
#include "launcher/agent/log_buffer.hpp"
#include "launcher/protocol/agent_messages.hpp"
#include "launcher/protocol/poller.hpp"

namespace dpuo::launcher {

// One running service process. The built-in daemon talks to us on a link; a site's has none, and
// is ready when it listens on its rank port.
class DaemonProcess {
 public:
  DaemonProcess(Command command, const DaemonSetup& setup, bool has_link, LogBuffer& log);
  DaemonProcess(const DaemonProcess&) = delete;
  DaemonProcess& operator=(const DaemonProcess&) = delete;
  ~DaemonProcess();

  void watch(Poller& poller);
  // Notices an exit, and a site's daemon that has become ready.
  void check();
  // Once a second: asks for the counters, and finds a daemon that no longer answers.
  void tick();
  void query_counters();
  // For the built-in daemon.
  void ask_to_stop();
  void kill_group() const;

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool ready() const { return ready_; }
  [[nodiscard]] bool alive() const { return !exit_status_; }
  [[nodiscard]] bool exited_cleanly() const { return exit_status_ == 0; }
  [[nodiscard]] bool counters_fresh() const { return unanswered_ == 0 || !link_; }
  // What went wrong, as "exited with status 1"; empty while all is well.
  [[nodiscard]] std::string trouble() const;
  [[nodiscard]] const DaemonReady& ports() const { return ports_; }
  [[nodiscard]] Usage usage() const;
  [[nodiscard]] uint64_t memory_bytes() const;

 private:
  bool read_output();
  void read_link();
  void reap();

  LogBuffer& log_;
  pid_t pid_ = 0;
  bool has_link_;
  Fd link_;
  FrameBuffer input_{4096};
  Fd output_;
  std::string partial_line_;
  DaemonReady ports_;
  bool ready_ = false;
  Usage usage_;
  unsigned unanswered_ = 0;
  unsigned silent_ticks_ = 0;
  std::string complaint_;
  std::optional<int> exit_status_;
};

}  // namespace dpuo::launcher
