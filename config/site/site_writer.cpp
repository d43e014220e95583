#include "config/site/site_writer.hpp"

#include <algorithm>

#include "common/sys/error.hpp"
#include "common/text/text.hpp"

namespace dpuo {
namespace {

std::string key_line(std::string_view key, std::vector<std::string> values) {
  if (values.empty()) return "";
  for (std::string& value : values) {
    // Names and host lists never need TOML's escapes.
    const auto odd = [](char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; };
    if (std::any_of(value.begin(), value.end(), odd)) {
      fail(Errc::invalid, "{} cannot be {}", key, in_quotes(value));
    }
    value = sformat("\"{}\"", value);
  }
  return values.size() == 1 ? sformat("{} = {}\n", key, values.front())
                            : sformat("{} = [{}]\n", key, join(values, ", "));
}

std::string nodes_text(const NodesTable& nodes) {
  return "\n[[nodes]]\n" + key_line("hosts", {nodes.hosts}) + key_line("dpus", nodes.dpus) +
         key_line("control", nodes.control) + key_line("fabric", nodes.fabric);
}

}  // namespace

std::string write_site_config(const NodesTable& nodes) {
  return "# See dpu-offload.toml(5).\nversion = 1\n" + nodes_text(nodes);
}

std::string import_site_config(const EndpointFile& file) {
  std::string tables;
  size_t procs = 1;
  for (const HostEndpoints& host : file.hosts()) {
    NodesTable nodes{.hosts = host.host};
    for (const DpuEndpoint& dpu : host.dpus) {
      nodes.dpus.push_back(dpu.name);
      nodes.fabric.push_back(dpu.address);
      procs = std::max(procs, dpu.rank_ports.size());
    }
    tables += nodes_text(nodes);
  }
  const DpuEndpoint& first = file.hosts().front().dpus.front();
  return sformat(
      "# See dpu-offload.toml(5).\nversion = 1\n\n[defaults]\nprocs = {}\n\n"
      "# Ports are chosen for each job, so that jobs can share a DPU. To fix them as before:\n"
      "# [service.builtin]\n# peer_port = {}\n# rank_port = {}\n{}",
      procs, first.peer_ports.front(), first.rank_ports.front(), tables);
}

}  // namespace dpuo
