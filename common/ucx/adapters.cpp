#include "common/ucx/adapters.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "common/sys/error.hpp"
#include "common/sys/file.hpp"
#include "common/text/text.hpp"

namespace dpuo::ucx {
namespace {

// Empty if the device has no such attribute, or has gone.
std::string attribute(const std::string& path) {
  try {
    return std::string(trim(read_file(path, size_t{1} << 16)));
  } catch (const Error&) {
    return {};
  }
}

std::string without_function(const std::string& pci_address) {
  return pci_address.substr(0, pci_address.find('.'));
}

std::string bluefield_of(const std::string& device) {
  constexpr std::array kModels{"0xa2d2", "0xa2d6", "0xa2dc", "0xa2df"};
  if (attribute(device + "/vendor") != "0x15b3" ||
      std::ranges::count(kModels, attribute(device + "/device")) == 0) {
    return {};
  }
  const std::string target = link_target(device);
  return without_function(target.substr(target.rfind('/') + 1));
}

}  // namespace

Adapters Adapters::find(const std::string& sysfs) {
  Adapters adapters{.interfaces = list_folder(sysfs + "/class/net")};
  for (const std::string& name : list_folder(sysfs + "/class/infiniband")) {
    const std::string folder = sformat("{}/class/infiniband/{}", sysfs, name);
    for (const std::string& port : list_folder(folder + "/ports")) {
      if (!attribute(sformat("{}/ports/{}/state", folder, port)).ends_with(" ACTIVE")) continue;
      adapters.ports.push_back({sformat("{}:{}", name, port), bluefield_of(folder + "/device")});
    }
  }
  return adapters;
}

std::vector<std::string> ports_of(const OwnDpu& dpu, const Adapters& adapters) {
  std::string card = without_function(dpu.pci);
  if (card.empty()) {
    std::set<std::string> cards;
    for (const Port& port : adapters.ports) cards.insert(port.bluefield);
    cards.erase("");
    if (cards.size() != dpu.count || dpu.index >= dpu.count) return {};
    card = *std::next(cards.begin(), dpu.index);
  }
  std::vector<std::string> names;
  for (const Port& port : adapters.ports) {
    if (port.bluefield == card) names.push_back(port.name);
  }
  return names;
}

}  // namespace dpuo::ucx
