#include "launcher/agent/metrics.hpp"

namespace dpuo::launcher {

std::string format_metrics(const Metrics& metrics) {
  std::string text;
  const auto add = [&](std::string_view name, std::string_view help, const auto& value) {
    text += sformat("# HELP dpu_offload_{0} {1}\n# TYPE dpu_offload_{0} {2}\ndpu_offload_{0} {3}\n",
                    name, help, name.ends_with("_total") ? "counter" : "gauge", value);
  };
  const DaemonCounters& counters = metrics.total.counters;
  add("instances", "Sets of daemons that run now.", metrics.instances);
  add("daemons", "Service processes that run now.", metrics.daemons);
  add("memory_bytes", "Resident memory of those processes.", metrics.memory_bytes);
  add("launches_total", "Sets of daemons started.", metrics.launches);
  add("operations_total", "Collectives completed, one for each rank served.", counters.operations);
  add("rank_bytes_total", "Bytes read from and written to ranks.", counters.bytes);
  add("network_bytes_total", "Bytes sent to other DPUs.", counters.network_bytes);
  add("cpu_seconds_total", "CPU time of all daemons.",
      static_cast<double>(metrics.total.cpu_ms) / 1000);
  add("program_jobs", "Jobs that have a folder for their own programs now.", metrics.workspaces);
  add("program_jobs_total", "Such folders made.", metrics.workspaces_opened);
  add("program_processes", "Processes of users' programs now.", metrics.program_processes);
  add("program_memory_bytes", "Resident memory of those.", metrics.program_memory_bytes);
  add("program_cpu_seconds_total", "CPU time of users' programs.",
      static_cast<double>(metrics.program_cpu_ms) / 1000);
  return text;
}

}  // namespace dpuo::launcher
