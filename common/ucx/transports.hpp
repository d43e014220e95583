#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/ucx/adapters.hpp"

// Which of UCX's transports a session uses. Left to itself, UCX would open all that it finds, and
// two ends could prefer different ones.
namespace dpuo::ucx {

// A set of the following. The values travel in messages.
using Transports = uint8_t;
inline constexpr Transports kRcVerbs = 1;
inline constexpr Transports kRcMlx5 = 2;
inline constexpr Transports kDc = 4;
inline constexpr Transports kUdVerbs = 8;
inline constexpr Transports kUdMlx5 = 16;
inline constexpr Transports kTcp = 32;
inline constexpr Transports kSysv = 64;
inline constexpr Transports kCma = 128;

inline constexpr Transports kRc = kRcVerbs | kRcMlx5;
inline constexpr Transports kUd = kUdVerbs | kUdMlx5;
inline constexpr Transports kRdma = kRc | kDc | kUd;
inline constexpr Transports kSharedMemory = kSysv | kCma;

// A value of TLS or NET_DEVICES: "all", "a,b" or "^a,b".
struct Limit {
  std::string origin;  // the setting's name, as a message should give it
  std::string list;
};

// What the job and the site allow. All of them hold at once.
struct Limits {
  std::vector<Limit> transports;
  std::vector<Limit> devices;

  [[nodiscard]] bool allow_device(const std::string& name) const;
  [[nodiscard]] std::vector<Port> allowed(std::vector<Port> ports) const;
};

// What one end can use.
struct Means {
  Transports transports = 0;
  bool asks_for_tcp = false;  // a setting names TCP, or its interface
  std::string grounds;        // for a message
  void fields(auto& io) { io(transports, asks_for_tcp, grounds); }
};

// `interfaces` are those that TCP would need.
Means means_of(const Limits& limits, const std::vector<Port>& ports,
               const std::vector<std::string>& interfaces);

// What a rank and its daemon may use with each other. Throws Errc::denied if that has no network.
Transports in_common(const Means& rank, const Means& daemon);

// Those to open, of what every end of a session may use; none if that has no network. `crowded`
// says that a queue pair for each connection would be too many.
Transports choose_transports(Transports allowed, bool crowded);

// As a value of TLS.
std::string tls_value(Transports transports);
// For people.
const char* name_of(Transports chosen);

}  // namespace dpuo::ucx
