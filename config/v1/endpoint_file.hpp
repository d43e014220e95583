#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/text/name_index.hpp"

// The v1 endpoint file. After "# Format version: 1", each line is
//   HOST,DPU:ADDRESS:PEER_PORT[&PEER_PORT...]:RANK_PORT[&RANK_PORT...][,DPU:...]
namespace dpuo {

inline constexpr size_t kMaxDpusPerHost = 16;

struct DpuEndpoint {
  std::string name;
  std::string address;
  std::vector<uint16_t> peer_ports;  // one for each service process
  std::vector<uint16_t> rank_ports;
  void fields(auto& io) { io(name, address, peer_ports, rank_ports); }
  friend bool operator==(const DpuEndpoint&, const DpuEndpoint&) = default;
};

struct HostEndpoints {
  std::string host;
  std::vector<DpuEndpoint> dpus;
  friend bool operator==(const HostEndpoints&, const HostEndpoints&) = default;
};

class EndpointFile {
 public:
  // Both throw Errc::invalid with "FILE:LINE: cause".
  static EndpointFile parse(std::string_view content, const std::string& path);
  static EndpointFile load(const std::string& path);

  [[nodiscard]] const std::vector<HostEndpoints>& hosts() const { return hosts_; }
  // Null if the file does not list the name.
  [[nodiscard]] const HostEndpoints* find_host(std::string_view name) const;
  [[nodiscard]] const DpuEndpoint* find_dpu(std::string_view name) const;

 private:
  void add(HostEndpoints host, size_t line);

  std::vector<HostEndpoints> hosts_;
  std::vector<size_t> lines_;
  NameIndex host_index_;
  NameIndex dpu_index_;  // host's position * kMaxDpusPerHost + DPU's
};

std::string format_endpoint_file(const std::vector<HostEndpoints>& hosts);

// Whether the text is meant as a v1 file and not as TOML.
bool looks_like_endpoint_file(std::string_view content);

}  // namespace dpuo
