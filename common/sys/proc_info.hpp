#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// What /proc tells of processes.
namespace dpuo {

struct ProcessInfo {
  pid_t pid = 0;
  std::string name;
  char state = '?';
  pid_t group = 0;
  uint64_t cpu_ms = 0;
  uint64_t memory_bytes = 0;
  uint64_t started = 0;  // in ticks since boot; tells a process from a later one with its pid
};

// Nothing if the process is gone or a zombie.
std::optional<ProcessInfo> process_info(pid_t pid);
std::optional<uint32_t> real_uid(pid_t pid);
// False for a process in a container with a host name of its own.
bool has_our_host_name(pid_t pid);
std::vector<ProcessInfo> all_processes();

// Whether a member of the process group listens on this TCP port. It makes no connection, since
// one would kill a v1 daemon.
bool group_listens(pid_t group, uint16_t port);

}  // namespace dpuo
