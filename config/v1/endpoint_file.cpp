#include "config/v1/endpoint_file.hpp"

#include <algorithm>

#include "common/sys/error.hpp"
#include "common/text/config_text.hpp"
#include "common/text/host_list.hpp"
#include "common/text/text.hpp"
#include "config/job/options.hpp"

namespace dpuo {
namespace {

constexpr size_t kMaxLineBytes = 32768;

std::string_view take_line(std::string_view& text) {
  const size_t end = std::min(text.find('\n'), text.size());
  const std::string_view line = text.substr(0, end);
  text.remove_prefix(std::min(end + 1, text.size()));
  return trim(line);
}

// The version that a "# Format version: N" line states.
std::optional<std::string> stated_version(std::string_view line) {
  constexpr std::string_view kLabel = "format version:";
  if (!line.starts_with('#')) return std::nullopt;
  const std::string comment = lower_case(trim(line.substr(1)));
  if (!comment.starts_with(kLabel)) return std::nullopt;
  return std::string(trim(std::string_view(comment).substr(kLabel.size())));
}

std::vector<uint16_t> parse_ports(std::string_view text) {
  std::vector<uint16_t> ports;
  for (const std::string_view piece : split(text, '&')) {
    const uint64_t port = parse_number(trim(piece)).value_or(0);
    if (port < 1 || port > UINT16_MAX) {
      fail(Errc::invalid, "{} is not a port from 1 to 65535", in_quotes(trim(piece)));
    }
    ports.push_back(static_cast<uint16_t>(port));
  }
  if (ports.size() > kMaxProcs) fail(Errc::invalid, "a DPU has over {} processes", kMaxProcs);
  return ports;
}

void check_ports(const DpuEndpoint& dpu) {
  if (dpu.peer_ports.size() != dpu.rank_ports.size()) {
    fail(Errc::invalid, "{} has {} peer ports but {} rank ports; each process needs one of each",
         dpu.name, dpu.peer_ports.size(), dpu.rank_ports.size());
  }
  // One process may serve peers and ranks on one port; two processes cannot share any.
  for (size_t i = 0; i < dpu.rank_ports.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      for (const uint16_t port : {dpu.peer_ports[i], dpu.rank_ports[i]}) {
        if (port == dpu.peer_ports[j] || port == dpu.rank_ports[j]) {
          fail(Errc::invalid, "two processes of {} have port {}", dpu.name, port);
        }
      }
    }
  }
}

DpuEndpoint parse_dpu(std::string_view text) {
  // Counted from both ends, since an IPv6 address has colons of its own.
  const std::vector<std::string_view> parts = split(text, ':');
  if (parts.size() < 4) {
    fail(Errc::invalid, "{} is not DPU:ADDRESS:PEER_PORTS:RANK_PORTS", in_quotes(trim(text)));
  }
  const std::string_view peer_ports = parts[parts.size() - 2];
  std::string_view address = trim({parts[1].data(), peer_ports.data() - 1});
  if (address.starts_with('[') && address.ends_with(']')) {
    address = address.substr(1, address.size() - 2);
  }
  DpuEndpoint dpu{std::string(trim(parts[0])), std::string(address), parse_ports(peer_ports),
                  parse_ports(parts.back())};
  check_host_name(dpu.name);
  check_host_name(dpu.address);
  check_ports(dpu);
  return dpu;
}

HostEndpoints parse_host(std::string_view line) {
  if (line.size() > kMaxLineBytes) fail(Errc::invalid, "the line is over {} bytes", kMaxLineBytes);
  const std::vector<std::string_view> parts = split(line, ',');
  HostEndpoints host{std::string(trim(parts[0]))};
  check_host_name(host.host);
  for (size_t i = 1; i < parts.size(); ++i) {
    if (!trim(parts[i]).empty()) host.dpus.push_back(parse_dpu(parts[i]));
  }
  if (host.dpus.empty()) {
    fail(Errc::invalid, "{} has no DPU; write HOST,DPU:ADDRESS:PEER_PORTS:RANK_PORTS", host.host);
  }
  if (host.dpus.size() > kMaxDpusPerHost) {
    fail(Errc::invalid, "{} has over {} DPUs", host.host, kMaxDpusPerHost);
  }
  return host;
}

std::string format_ports(const std::vector<uint16_t>& ports) {
  std::string text;
  for (const uint16_t port : ports) text += (text.empty() ? "" : "&") + std::to_string(port);
  return text;
}

}  // namespace

EndpointFile EndpointFile::parse(std::string_view content, const std::string& path) {
  const std::string text = plain_text(content);
  EndpointFile file;
  size_t number = 0;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = take_line(rest);
    ++number;
    try {
      if (const auto version = stated_version(line); version && *version != "1") {
        fail(Errc::invalid, "format version {} is unknown; this release reads version 1",
             in_quotes(*version));
      }
      const std::string_view entry = trim(line.substr(0, line.find('#')));
      if (!entry.empty()) file.add(parse_host(entry), number);
    } catch (const Error& error) {
      fail(Errc::invalid, "{}:{}: {}", path, number, error.what());
    }
  }
  if (file.hosts_.empty()) fail(Errc::invalid, "{}:1: the file lists no host", path);
  return file;
}

EndpointFile EndpointFile::load(const std::string& path) {
  return read_config(path, parse);
}

void EndpointFile::add(HostEndpoints host, size_t line) {
  const size_t position = hosts_.size();
  if (position == kMaxHosts) fail(Errc::invalid, "the file lists over {} hosts", kMaxHosts);
  lines_.push_back(line);
  if (const auto earlier = host_index_.add(host.host, position)) {
    fail(Errc::invalid, "host {} is listed twice, first on line {}", host.host, lines_[*earlier]);
  }
  for (size_t i = 0; i < host.dpus.size(); ++i) {
    if (const auto earlier = dpu_index_.add(host.dpus[i].name, position * kMaxDpusPerHost + i)) {
      fail(Errc::invalid, "DPU {} is listed twice, first on line {}", host.dpus[i].name,
           lines_[*earlier / kMaxDpusPerHost]);
    }
  }
  hosts_.push_back(std::move(host));
}

const HostEndpoints* EndpointFile::find_host(std::string_view name) const {
  const auto position = host_index_.find(name);
  return position ? &hosts_[*position] : nullptr;
}

const DpuEndpoint* EndpointFile::find_dpu(std::string_view name) const {
  const auto place = dpu_index_.find(name);
  return place ? &hosts_[*place / kMaxDpusPerHost].dpus[*place % kMaxDpusPerHost] : nullptr;
}

std::string format_endpoint_file(const std::vector<HostEndpoints>& hosts) {
  std::string text = "# Format version: 1\n";
  for (const HostEndpoints& host : hosts) {
    text += host.host;
    for (const DpuEndpoint& dpu : host.dpus) {
      const bool ipv6 = dpu.address.find(':') != std::string::npos;
      text += sformat(",{}:{}:{}:{}", dpu.name, ipv6 ? "[" + dpu.address + "]" : dpu.address,
                      format_ports(dpu.peer_ports), format_ports(dpu.rank_ports));
    }
    text += '\n';
  }
  return text;
}

bool looks_like_endpoint_file(std::string_view content) {
  const std::string text = plain_text(content);
  bool has_header = false;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = take_line(rest);
    has_header = has_header || stated_version(line);
    const std::string_view entry = line.substr(0, line.find('#'));
    if (entry.empty()) continue;
    if (entry.starts_with('[') || entry.find('=') != std::string_view::npos) return false;
    return has_header || entry.find(',') != std::string_view::npos;
  }
  return has_header;
}

}  // namespace dpuo
