#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "common/sys/fd.hpp"

// For the launcher and the agent: one process of a kind on a machine, started by whoever needs it.
namespace dpuo::launcher {

inline constexpr const char* kLogFolder = "/var/log/dpu-offload";

// The kernel gives the pid as this process's PID namespace numbers it, and 0 for one outside it.
ucred peer_of(const Fd& connection);

// The process that listens on the socket, if it runs another file than `program`, as after an
// upgrade. It asks that process nothing, and so works with every release.
std::optional<pid_t> other_program_at(const std::string& socket, const std::string& program);

// Runs `argv`, which must detach, as root. Returns its complaint, if it has one.
std::string start_resident(const std::vector<std::string>& argv, Deadline deadline);

// Connects to the socket. If nothing listens, runs `argv`, which must detach, and tries again.
Fd connect_or_start(const std::string& socket, const std::vector<std::string>& argv,
                    Deadline deadline);

// Goes on in a child of init. The starter waits until its output is closed by log_to().
void detach();

// Sends standard output and error to a file in kLogFolder, or nowhere if that cannot be opened.
void log_to(const std::string& name);

// Opens a file for append_lines(). One that has passed `limit` bytes first becomes PATH.1.
Fd open_log(const std::string& path, off_t limit);

// The right to be the one: a lock on FOLDER/NAME.pid, and root's socket FOLDER/NAME.sock.
class Residence {
 public:
  // What becomes of a holder that runs another program file than ours.
  enum class Predecessor { stays, leaves };

  // Nothing if another process keeps it; that one's socket then listens.
  static std::optional<Residence> claim(const std::string& folder, const std::string& name,
                                        Predecessor predecessor = Predecessor::stays);

  [[nodiscard]] int listener() const { return listener_.get(); }
  // False once somebody has removed or replaced the socket.
  [[nodiscard]] bool intact() const;

 private:
  void listen();
  [[nodiscard]] bool lock_by(Deadline deadline) const;

  Fd lock_;
  Fd listener_;
  std::string socket_path_;
  std::string socket_identity_;
};

// Changes whenever the file is replaced or written; empty if it is missing.
std::string file_identity(const std::string& path);

}  // namespace dpuo::launcher
