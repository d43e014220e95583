#include <algorithm>

#include "common/sys/log.hpp"
#include "common/sys/parallel.hpp"
#include "common/text/host_list.hpp"
#include "common/text/text.hpp"
#include "launcher/cli/commands.hpp"
#include "launcher/cli/json.hpp"
#include "launcher/cli/remote.hpp"
#include "launcher/host/status.hpp"

namespace dpuo::launcher {
namespace {

using namespace std::chrono_literals;

Json local_instances() {
  Json list = Json::array();
  for (const InstanceStatus& one : ask_status().instances) {
    list.push_back({{"node", one.node},
                    {"dpu", one.dpu},
                    {"job", one.job},
                    {"user", one.user},
                    {"service", one.service},
                    {"state", one.state},
                    {"trouble", one.trouble},
                    {"pids", one.pids},
                    {"operations", one.usage.counters.operations},
                    {"bytes", one.usage.counters.bytes},
                    {"network_bytes", one.usage.counters.network_bytes},
                    {"cpu_seconds", static_cast<double>(one.usage.cpu_ms) / 1000},
                    {"memory_bytes", one.memory_bytes}});
  }
  return list;
}

// Returns false if a host did not answer.
bool add_remote_instances(const std::string& host_list, Json& list) {
  const std::vector<std::string> hosts = expand_host_list(host_list);
  std::vector<RemoteResult> results(hosts.size());
  in_parallel(hosts.size(), [&](size_t i) {
    results[i] = run_remote(hosts[i], {own_program(), "status", "--json"}, 30s);
  });
  bool complete = true;
  for (size_t i = 0; i < hosts.size(); ++i) {
    const Json answer = json_in(results[i].output, "instances");
    if (answer.is_array()) {
      list.insert(list.end(), answer.begin(), answer.end());
    } else {
      tell_user(sformat("{}: {}", hosts[i], results[i].output));
      complete = false;
    }
  }
  return complete;
}

std::string instance_table(const Json& list) {
  std::vector<std::vector<std::string>> rows{
      {"DPU", "JOB", "USER", "SERVICE", "STATE", "PROCS", "OPERATIONS", "BYTES", "CPU", "MEMORY"}};
  std::string troubles;
  for (const Json& one : list) {
    rows.push_back({one.at("dpu"), one.at("job").dump(), one.at("user"), one.at("service"),
                    one.at("state"), std::to_string(one.at("pids").size()),
                    one.at("operations").dump(), format_bytes(one.at("bytes")),
                    sformat("{:.2f} s", one.at("cpu_seconds").get<double>()),
                    format_bytes(one.at("memory_bytes"))});
    const std::string trouble = one.at("trouble");
    if (!trouble.empty()) troubles += sformat("job {}: {}\n", one.at("job").dump(), trouble);
  }
  return format_table(rows) + troubles;
}

}  // namespace

int show_status(const std::string& hosts, bool json) {
  Json list = hosts.empty() ? local_instances() : Json::array();
  const bool complete = hosts.empty() || add_remote_instances(hosts, list);
  std::vector<Json> sorted(list.begin(), list.end());
  std::stable_sort(sorted.begin(), sorted.end(),
                   [](const Json& a, const Json& b) { return a.at("dpu") < b.at("dpu"); });
  json ? print_json("instances", sorted) : print(instance_table(sorted));
  if (!json && hosts.empty() && sorted.empty()) {
    tell_user(
        "this is only for the host that you are on. Name others, as in: dpu-offload status "
        "'node[1-4]'");
  }
  return complete ? 0 : 1;
}

}  // namespace dpuo::launcher
