#pragma once

#include <cstdint>
#include <string>
#include <vector>

// What hwloc knows of this machine.
namespace dpuo {

std::vector<std::vector<uint32_t>> cpus_by_core();

struct PciFunction {
  std::string address;    // as "0000:3b:00.0"
  std::string bluefield;  // its model, or empty if it is some other device
  int numa_node = -1;     // -1 if it is near none or several
  std::vector<uint32_t> near_cpus;
};

// In the order of their addresses. With `xml_file`, of the machine that it describes.
std::vector<PciFunction> pci_functions(const std::string& xml_file);

}  // namespace dpuo
