#include "launcher/host/lost_preload.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "common/sys/file.hpp"
#include "common/sys/proc_info.hpp"
#include "common/text/text.hpp"
#include "config/job/variables.hpp"

namespace dpuo::launcher {
namespace {

// These bound the cost of one look.
constexpr size_t kMaxProcessesSeen = 64;
constexpr size_t kMaxThreadsSeen = 8;
constexpr size_t kMaxProcFileBytes = size_t{4} << 20;

std::string proc_file(pid_t pid, const std::string& name) {
  return read_proc(sformat("/proc/{}/{}", pid, name), kMaxProcFileBytes);
}

// The kernel lists children by the thread that made them, which is mostly the first.
void add_children(pid_t pid, std::vector<pid_t>& family) {
  std::vector<std::string> threads = list_folder(sformat("/proc/{}/task", pid));
  if (threads.size() > kMaxThreadsSeen) threads = {std::to_string(pid)};
  for (const std::string& thread : threads) {
    const std::string children = proc_file(pid, "task/" + thread + "/children");
    for (const std::string_view word : split(children, ' ')) {
      const std::optional<uint64_t> child = parse_number(word);
      if (child && family.size() < kMaxProcessesSeen) family.push_back(static_cast<pid_t>(*child));
    }
  }
}

// For such a program, the dynamic linker ignores our entry in LD_PRELOAD.
bool gained_privileges(pid_t pid) {
  const std::string bytes = proc_file(pid, "auxv");
  Elf64_auxv_t entry{};
  for (size_t at = 0; at + sizeof entry <= bytes.size(); at += sizeof entry) {
    std::memcpy(&entry, &bytes[at], sizeof entry);
    if (entry.a_type == AT_SECURE) return entry.a_un.a_val != 0;
  }
  return false;
}

// The value of the first variable whose entry begins with `start`, as the process got it.
std::optional<std::string> initial_variable(pid_t pid, std::string_view start) {
  const std::string environment = proc_file(pid, "environ");
  for (const std::string_view entry : split(environment, '\0')) {
    if (entry.starts_with(start)) return std::string(entry.substr(entry.find('=') + 1));
  }
  return std::nullopt;
}

// False also if the user has turned offload off for this process.
bool lacks_our_entry(pid_t pid) {
  const std::string preload = initial_variable(pid, "LD_PRELOAD=").value_or("");
  return without_preload(preload) == preload &&
         initial_variable(pid, sformat("{}=", kOptionsVariable)) != "off";
}

// The server's URI ends with its TCP port.
bool is_connected_to_pmix(pid_t pid) {
  const std::string uri = initial_variable(pid, "PMIX_SERVER_URI").value_or("");
  const std::optional<uint64_t> port = parse_number(uri.substr(uri.rfind(':') + 1));
  return port && *port <= UINT16_MAX &&
         is_connected_to(pid, static_cast<uint16_t>(*port), kMaxProcFileBytes);
}

// By the names that the interposer goes by.
bool maps_an_mpi(std::string_view line) {
  const std::string_view name = file_name(line);
  return name.starts_with("libmpi.") || name.starts_with("libmpi_") ||
         name.starts_with("libmpi-") || name.starts_with("libmpich");
}

bool maps_shared_memory(std::string_view line) {
  return line.find(" rw-s ") != std::string_view::npos &&
         line.find("/dev/shm/sem.") == std::string_view::npos;
}

bool runs_mpi_alone(pid_t pid) {
  const std::string maps = proc_file(pid, "maps");
  const auto has = [&](const char* text) { return maps.find(text) != std::string::npos; };
  // The stack comes last, so without it the process has ended while we read.
  if (!has("[stack]") || has("/libdpu_offload_preload.so")) return false;
  const std::vector<std::string_view> lines = split(maps, '\n');
  if (std::ranges::none_of(lines, maps_an_mpi)) return false;
  // Many programs load an MPI and never start it. The use of PMI's socket does not show from
  // outside, so there we go by the shared memory that MPI_Init maps.
  return is_connected_to_pmix(pid) ||
         (initial_variable(pid, "PMI_RANK=") && std::ranges::any_of(lines, maps_shared_memory));
}

// Empty if the process gives no reason to read its maps, as nearly all do.
std::string why_no_preload(pid_t pid) {
  if (gained_privileges(pid)) {
    return "it is setuid, setgid or has file capabilities, so LD_PRELOAD does not apply to it.\n"
           "Run a copy without them.";
  }
  if (!lacks_our_entry(pid)) return "";
  return "something in the job replaced or removed LD_PRELOAD.\n"
         "Add to that variable instead, as in LD_PRELOAD=yours.so:$LD_PRELOAD.";
}

}  // namespace

std::string find_lost_preload(pid_t root) {
  std::vector<pid_t> family{root};
  for (size_t i = 0; i < family.size(); ++i) {
    const pid_t pid = family[i];
    // The cause is read twice, since the process may run another program by the time of its maps.
    if (!why_no_preload(pid).empty() && runs_mpi_alone(pid)) {
      const std::string cause = why_no_preload(pid);
      const std::optional<ProcessInfo> process = process_info(pid);
      if (process && !cause.empty()) {
        return sformat(
            "{} ran without the MPI interposer, so none of its MPI calls was offloaded: {}",
            in_quotes(process->name), cause);
      }
    }
    add_children(pid, family);
  }
  return "";
}

}  // namespace dpuo::launcher
