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
  return text;
}

}  // namespace dpuo::launcher
