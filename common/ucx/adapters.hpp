#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace dpuo::ucx {

// A working port of an RDMA device.
struct Port {
  std::string name;       // as NET_DEVICES has it: "mlx5_0:1"
  std::string bluefield;  // its card's PCI address without the function; empty for another adapter
};

// This machine's network devices, in the network namespace that mounted `sysfs`.
struct Adapters {
  static Adapters find(const std::string& sysfs = "/sys");

  std::vector<Port> ports;
  std::vector<std::string> interfaces;  // for TCP
};

// Which of a host's DPUs serves a rank.
struct OwnDpu {
  uint32_t index = 0;
  uint32_t count = 1;
  std::string pci;  // if the site gives it
};

// The names of the ports on that DPU's card; none if the card cannot be told. Without a PCI
// address, cards are taken in the order of their addresses, if they are as many as the DPUs.
std::vector<std::string> ports_of(const OwnDpu& dpu, const Adapters& adapters);

}  // namespace dpuo::ucx
