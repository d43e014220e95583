#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace dpuo::ucx {

// A working port of an RDMA device.
struct Port {
  std::string name;       // as NET_DEVICES has it: "mlx5_0:1"
  std::string bluefield;  // its card's PCI address without the function; empty for another adapter
  std::vector<std::string> interfaces;  // that run over it
};

// In the order of their names, in the network namespace that mounted `sysfs`.
std::vector<Port> find_ports(const std::string& sysfs = "/sys",
                             const std::string& nodes = "/dev/infiniband");

std::vector<std::string> names_of(const std::vector<Port>& ports);

// Which of a host's DPUs serves a rank.
struct OwnDpu {
  uint32_t index = 0;
  uint32_t count = 1;
  std::string pci;  // if the site gives it
};

// That DPU's card, as Port::bluefield; empty if it cannot be told. Without a PCI address, cards are
// taken in the order of their addresses, if they are as many as the DPUs.
std::string card_of(const OwnDpu& dpu, const std::vector<Port>& ports);

// The one port for a rank: if possible on `card`, and then the one under `interface`. There must be
// a candidate.
const Port& best_port(const std::vector<Port>& candidates, const std::string& card,
                      const std::string& interface);

// The network interface that has this numeric address of ours. Throws if there is none.
std::string interface_with(const std::string& address);

}  // namespace dpuo::ucx
