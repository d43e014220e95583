#include "common/sys/topology.hpp"

#include <hwloc.h>

#include <algorithm>
#include <memory>

#include "common/sys/error.hpp"

namespace dpuo {
namespace {

using Topology = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;

Topology load_topology(const std::string& xml_file, hwloc_type_filter_e io_devices) {
  hwloc_topology_t raw = nullptr;
  if (hwloc_topology_init(&raw) != 0) fail_errno("hwloc cannot start");
  Topology topology(raw, hwloc_topology_destroy);
  hwloc_topology_set_flags(raw, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  hwloc_topology_set_type_filter(raw, HWLOC_OBJ_PCI_DEVICE, io_devices);
  if ((!xml_file.empty() && hwloc_topology_set_xml(raw, xml_file.c_str()) != 0) ||
      hwloc_topology_load(raw) != 0) {
    fail_errno("hwloc cannot read {}", xml_file.empty() ? "this machine's topology" : xml_file);
  }
  return topology;
}

std::vector<uint32_t> members(hwloc_const_bitmap_t set) {
  std::vector<uint32_t> numbers;
  if (hwloc_bitmap_weight(set) <= 0) return numbers;
  for (int i = hwloc_bitmap_first(set); i >= 0; i = hwloc_bitmap_next(set, i)) {
    numbers.push_back(static_cast<uint32_t>(i));
  }
  return numbers;
}

std::string bluefield_model(unsigned vendor, unsigned device) {
  constexpr unsigned kMellanox = 0x15b3;
  if (vendor != kMellanox) return "";
  switch (device) {
    case 0xa2d2:
      return "BlueField-1";
    case 0xa2d6:
      return "BlueField-2";
    case 0xa2dc:
      return "BlueField-3";
    case 0xa2df:
      return "BlueField-4";
    default:
      return "";
  }
}

}  // namespace

std::vector<std::vector<uint32_t>> cpus_by_core() {
  const Topology topology = load_topology("", HWLOC_TYPE_FILTER_KEEP_NONE);
  const int depth = hwloc_get_type_or_below_depth(topology.get(), HWLOC_OBJ_CORE);
  std::vector<std::vector<uint32_t>> cores;
  hwloc_obj_t core = nullptr;
  while ((core = hwloc_get_next_obj_by_depth(topology.get(), depth, core)) != nullptr) {
    cores.push_back(members(core->cpuset));
  }
  return cores;
}

std::vector<PciFunction> pci_functions(const std::string& xml_file) {
  const Topology topology = load_topology(xml_file, HWLOC_TYPE_FILTER_KEEP_ALL);
  std::vector<PciFunction> functions;
  hwloc_obj_t device = nullptr;
  while ((device = hwloc_get_next_pcidev(topology.get(), device)) != nullptr) {
    const auto& pci = device->attr->pcidev;
    const hwloc_obj* place = hwloc_get_non_io_ancestor_obj(topology.get(), device);
    const std::vector<uint32_t> numa_nodes = members(place->nodeset);
    functions.push_back({sformat("{:04x}:{:02x}:{:02x}.{:x}", unsigned{pci.domain},
                                 unsigned{pci.bus}, unsigned{pci.dev}, unsigned{pci.func}),
                         bluefield_model(pci.vendor_id, pci.device_id),
                         numa_nodes.size() == 1 ? static_cast<int>(numa_nodes.front()) : -1,
                         members(place->cpuset)});
  }
  std::sort(functions.begin(), functions.end(),
            [](const PciFunction& a, const PciFunction& b) { return a.address < b.address; });
  return functions;
}

}  // namespace dpuo
