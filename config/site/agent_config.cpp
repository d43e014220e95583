#include "config/site/agent_config.hpp"

#include "common/sys/log.hpp"
#include "common/text/config_text.hpp"
#include "common/text/host_list.hpp"
#include "common/text/text.hpp"
#include "config/site/toml_table.hpp"

namespace dpuo {
namespace {

constexpr uint64_t kMiB = uint64_t{1} << 20;
constexpr uint64_t kTiB = uint64_t{1} << 40;
constexpr uint64_t kMemoryBesidePool = 128 * kMiB;

void read_uid_range(const TomlTable& table, AgentConfig& config) {
  const auto range = table.text("uid_range");
  if (!range) return;
  const auto ends = split(*range, '-');
  const uint64_t first = parse_number(trim(ends.front())).value_or(0);
  const uint64_t last = parse_number(trim(ends.back())).value_or(0);
  if (ends.size() != 2 || first < 1000 || last < first || last > INT32_MAX) {
    table.refuse("uid_range", "uid_range must be \"FIRST-LAST\", from 1000 up");
  }
  config.first_uid = static_cast<uint32_t>(first);
  config.last_uid = static_cast<uint32_t>(last);
}

std::string read_log_levels(const TomlTable& table) {
  std::string levels = lower_case(table.text("log_level").value_or("info"));
  table.at("log_level", [&] { check_log_levels(levels); });
  return levels;
}

void read(const TomlTable& top, AgentConfig& config) {
  const TomlTable agent = top.table("agent", {"listen", "port", "key_file", "run_as", "uid_range",
                                              "grace", "memory_max", "metrics_file", "log_level"});
  config.listen = agent.text("listen").value_or("");
  if (agent.has("listen")) agent.at("listen", [&] { check_host_name(config.listen); });
  config.port = agent.port("port").value_or(config.port);
  config.key_file = agent.absolute_path("key_file").value_or(config.key_file);
  config.run_as_job = agent.one_of("run_as", {"range", "job"}) == "job";
  read_uid_range(agent, config);
  config.grace_s = agent.number("grace", 3, 3600).value_or(config.grace_s);
  config.memory_max = agent.size("memory_max", 16 * kMiB, kTiB).value_or(config.memory_max);
  config.metrics_file = agent.absolute_path("metrics_file").value_or(config.metrics_file);
  config.log_levels = read_log_levels(agent);

  const TomlTable daemon = top.table("daemon", {"pool", "staging", "log_level"});
  config.pool_bytes = daemon.size("pool", 8 * kMiB, 64 * 1024 * kMiB).value_or(config.pool_bytes);
  config.unstaged = daemon.one_of("staging", {"always", "avoid"}) == "avoid";
  config.daemon_log_levels = read_log_levels(daemon);
  if (config.pool_bytes + kMemoryBesidePool > config.memory_max) {
    const std::string cause =
        sformat("memory_max must be at least the pool plus {}", format_bytes(kMemoryBesidePool));
    if (agent.has("memory_max")) agent.refuse("memory_max", cause);
    daemon.refuse("pool", cause);
  }

  config.ucx = top.settings("ucx");
  config.services = top.settings("services");
  for (const auto& service : config.services) {
    if (!service.second.starts_with('/')) {
      top.refuse("services", sformat("service {} needs an absolute path", service.first));
    }
  }
}

}  // namespace

AgentConfig AgentConfig::parse(std::string_view content, const std::string& path) {
  AgentConfig config;
  TomlTable::parse(content, path, {"version", "agent", "daemon", "ucx", "services"},
                   [&](const TomlTable& top) { read(top, config); });
  return config;
}

AgentConfig AgentConfig::load(const std::string& path) {
  return read_config(path, parse);
}

}  // namespace dpuo
