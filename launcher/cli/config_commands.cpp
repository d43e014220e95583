#include <algorithm>

#include "common/sys/error.hpp"
#include "common/text/config_text.hpp"
#include "common/text/text.hpp"
#include "config/site/agent_config.hpp"
#include "config/site/profile_file.hpp"
#include "config/site/site_config.hpp"
#include "config/site/toml_table.hpp"
#include "launcher/cli/commands.hpp"
#include "launcher/cli/json.hpp"

namespace dpuo::launcher {
namespace {

std::string counted(size_t count, std::string_view noun) {
  return sformat("{} {}{}", count, noun, count == 1 ? "" : "s");
}

// Names and fabric addresses; none if the file does not list the host.
Settings dpus_of(std::string_view content, const std::string& path, const std::string& host) {
  Settings dpus;
  if (looks_like_endpoint_file(content)) {
    const EndpointFile file = EndpointFile::parse(content, path);
    if (const HostEndpoints* entry = file.find_host(host)) {
      for (const DpuEndpoint& dpu : entry->dpus) dpus.emplace_back(dpu.name, dpu.address);
    }
  } else {
    const SiteConfig site = SiteConfig::parse(content, path);
    if (const SiteNode* node = site.map.find(host)) {
      for (const SiteDpu& dpu : node->dpus) dpus.emplace_back(dpu.name, dpu.fabric);
    }
  }
  return dpus;
}

bool has_key(const std::vector<std::string>& keys, std::string_view key) {
  return std::find(keys.begin(), keys.end(), key) != keys.end();
}

// The name decides only if the file has no table that belongs to one kind alone.
bool is_agent_config(const std::vector<std::string>& keys, const std::string& path) {
  int lead = 0;
  for (const std::string& key : keys) {
    if (key == "nodes") return false;
    for (const char* name : {"agent", "daemon", "services", "programs"})
      lead += key == name ? 1 : 0;
    for (const char* name : {"launcher", "ssh", "defaults", "policy", "service"}) {
      lead -= key == name ? 1 : 0;
    }
  }
  return lead != 0 ? lead > 0 : lower_case(path).ends_with("agent.toml");
}

std::string summarise(std::string_view content, const std::string& path) {
  if (looks_like_endpoint_file(content)) {
    const EndpointFile file = EndpointFile::parse(content, path);
    return "v1 endpoint file with " + counted(file.hosts().size(), "host");
  }
  const std::vector<std::string> keys = TomlTable::top_keys(content, path);
  if (has_key(keys, "times") && !has_key(keys, "nodes")) {
    return "profile with " + counted(parse_profile(content, path).rows.size(), "row");
  }
  if (is_agent_config(keys, path)) {
    AgentConfig::parse(content, path);
    return "agent config";
  }
  const SiteConfig site = SiteConfig::parse(content, path);
  const size_t rows = site.load_profile().rows.size();
  return sformat("site config with {} and {}{}", counted(site.map.nodes().size(), "host"),
                 counted(site.map.dpu_count(), "DPU"),
                 rows == 0 ? "" : ", and a profile with " + counted(rows, "row"));
}

}  // namespace

int check_config(const std::string& path) {
  print(sformat("{}: a valid {}\n", path, read_config(path, summarise)));
  return 0;
}

int resolve_host(const std::string& path, const std::string& host, bool json) {
  const Settings dpus = read_config(path, [&](std::string_view content, const std::string& name) {
    return dpus_of(content, name, host);
  });
  if (dpus.empty()) fail(Errc::not_found, "{} lists no host {}", path, in_quotes(host));
  Json list = Json::array();
  std::string lines;
  for (const auto& dpu : dpus) {
    list.push_back({{"name", dpu.first}, {"fabric", dpu.second}});
    lines += sformat("{} {}\n", dpu.first, dpu.second);
  }
  json ? print_json("dpus", list) : print(lines);
  return 0;
}

int import_config(const std::string& path) {
  print(import_site_config(EndpointFile::load(path)));
  return 0;
}

}  // namespace dpuo::launcher
