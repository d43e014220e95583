#include "config/site/node_map.hpp"

#include <algorithm>

#include "common/text/host_list.hpp"
#include "common/text/text.hpp"
#include "config/site/toml_table.hpp"
#include "config/v1/endpoint_file.hpp"

namespace dpuo {
namespace {

using Names = std::vector<std::string>;

std::string fill_template(std::string_view pattern, std::string_view host, std::string_view dpu) {
  std::string name;
  for (size_t open = pattern.find('{'); open != std::string::npos; open = pattern.find('{')) {
    name += pattern.substr(0, open);
    pattern.remove_prefix(open);
    if (pattern.starts_with("{host}")) {
      name += short_name(host);
    } else if (pattern.starts_with("{dpu}") && !dpu.empty()) {
      name += short_name(dpu);
    } else {
      fail(Errc::invalid, "unknown placeholder at {}; use {}", in_quotes(pattern),
           dpu.empty() ? "{host}" : "{host} or {dpu}");
    }
    pattern.remove_prefix(pattern.find('}') + 1);
    if (name.size() > kMaxNameBytes) break;
  }
  name += pattern;
  check_host_name(name);
  return name;
}

// One name for each host, from a template or a host list. `dpus` is empty while they are unknown.
Names name_per_host(const std::string& pattern, const Names& hosts, const Names& dpus,
                    bool may_be_shared) {
  Names names;
  if (pattern.find('{') != std::string::npos) {
    for (size_t i = 0; i < hosts.size(); ++i) {
      names.push_back(fill_template(trim(pattern), hosts[i], dpus.empty() ? "" : dpus[i].c_str()));
    }
    return names;
  }
  names = expand_host_list(pattern);
  if (may_be_shared && names.size() == 1) names.resize(hosts.size(), std::string(names.front()));
  if (names.size() != hosts.size()) {
    fail(Errc::invalid, "{} gives {} names for {} hosts", in_quotes(pattern), names.size(),
         hosts.size());
  }
  return names;
}

// The values of a key that has one for each of a host's DPUs; none if it is absent.
Names value_per_dpu(const TomlTable& table, std::string_view key, size_t dpus) {
  Names values = table.texts(key);
  if (values.size() == 1 && values.front().find("{dpu}") != std::string::npos) {
    values.resize(dpus, std::string(values.front()));
  }
  if (!values.empty() && values.size() != dpus) {
    table.refuse(key, sformat("{} has {} entries, but dpus has {}", key, values.size(), dpus));
  }
  return values;
}

std::vector<SiteNode> read_nodes(const TomlTable& table, size_t room_for_dpus) {
  for (const char* key : {"hosts", "dpus"}) {
    if (!table.has(key)) table.refuse(key, sformat("[[nodes]] needs the key {}", key));
  }
  const std::string host_list = join(table.texts("hosts"), ",");
  const Names hosts = table.at("hosts", [&] { return expand_host_list(host_list); });
  const Names dpus = table.texts("dpus");
  if (dpus.size() > kMaxDpusPerHost || hosts.size() * dpus.size() > room_for_dpus) {
    table.refuse("dpus", sformat("the limit is {} DPUs for a host and {} in all", kMaxDpusPerHost,
                                 kMaxHosts));
  }
  const Names fabrics = value_per_dpu(table, "fabric", dpus.size());
  const Names controls = value_per_dpu(table, "control", dpus.size());
  const Names pcis = value_per_dpu(table, "pci", dpus.size());

  std::vector<SiteNode> nodes(hosts.size());
  for (size_t d = 0; d < dpus.size(); ++d) {
    const Names name = table.at("dpus", [&] { return name_per_host(dpus[d], hosts, {}, false); });
    const Names fabric = table.at("fabric", [&] {
      return fabrics.empty() ? name : name_per_host(fabrics[d], hosts, name, false);
    });
    const Names control = table.at("control", [&] {
      return controls.empty() ? fabric : name_per_host(controls[d], hosts, name, true);
    });
    const std::string pci =
        table.at("pci", [&] { return pcis.empty() ? "" : full_pci_address(pcis[d]); });
    for (size_t h = 0; h < hosts.size(); ++h) {
      nodes[h].host = hosts[h];
      nodes[h].dpus.push_back({name[h], control[h], fabric[h], pci});
    }
  }
  return nodes;
}

}  // namespace

std::string full_pci_address(const std::string& text) {
  constexpr std::string_view kShape = "0000:00:00.0";
  std::string address = (text.size() < kShape.size() ? "0000:" : "") + lower_case(text);
  const auto fits = [](char shape, char c) {
    return shape == '0' ? std::isxdigit(static_cast<uint8_t>(c)) != 0 : shape == c;
  };
  if (!std::equal(kShape.begin(), kShape.end(), address.begin(), address.end(), fits)) {
    fail(Errc::invalid, "{} is not a PCI address such as 0000:3b:00.0", in_quotes(text));
  }
  return address;
}

NodeMap NodeMap::read(const TomlTable& top) {
  NodeMap map;
  for (const TomlTable& table :
       top.tables("nodes", {"hosts", "dpus", "control", "fabric", "pci"})) {
    map.add(table);
  }
  if (map.nodes_.empty()) top.refuse("nodes", "the file has no [[nodes]] table");
  return map;
}

void NodeMap::add(const TomlTable& table) {
  for (SiteNode& node : read_nodes(table, kMaxHosts - dpu_count_)) {
    const size_t position = nodes_.size();
    lines_.push_back(table.line("hosts"));
    if (const auto earlier = hosts_.add(node.host, position)) {
      table.refuse("hosts", sformat("host {} is listed twice, first on line {}", node.host,
                                    lines_[*earlier]));
    }
    for (const SiteDpu& dpu : node.dpus) {
      if (const auto earlier = dpus_.add(dpu.name, position)) {
        table.refuse("dpus", sformat("DPU {} is listed twice, first for the hosts on line {}",
                                     dpu.name, lines_[*earlier]));
      }
    }
    dpu_count_ += node.dpus.size();
    nodes_.push_back(std::move(node));
  }
}

const SiteNode* NodeMap::find(std::string_view host) const {
  const auto position = hosts_.find(host);
  return position ? &nodes_[*position] : nullptr;
}

}  // namespace dpuo
