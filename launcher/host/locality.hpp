#pragma once

#include "common/sys/topology.hpp"
#include "config/site/node_map.hpp"

namespace dpuo::launcher {

// The first function of each of the node's DPUs. A DPU is found by its `pci` key; without keys, the
// BlueField cards are taken in the order of their addresses, if they are as many as the DPUs.
std::vector<PciFunction> cards_of_dpus(const SiteNode& node,
                                       const std::vector<PciFunction>& functions);

// The CPUs near each of those.
std::vector<std::vector<uint32_t>> cpus_near_dpus(const SiteNode& node,
                                                  const std::vector<PciFunction>& functions);

}  // namespace dpuo::launcher
