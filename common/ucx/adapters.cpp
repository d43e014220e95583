#include "common/ucx/adapters.hpp"

#include <ifaddrs.h>
#include <netdb.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>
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
  return without_function(std::string(file_name(link_target(device))));
}

// A container can show a device in sysfs and lack its node.
std::set<std::string> devices_with_nodes(const std::string& sysfs, const std::string& nodes) {
  std::set<std::string> devices;
  for (const std::string& node : list_folder(nodes)) {
    if (access(sformat("{}/{}", nodes, node).c_str(), R_OK | W_OK) != 0) continue;
    devices.insert(attribute(sformat("{}/class/infiniband_verbs/{}/ibdev", sysfs, node)));
  }
  return devices;
}

}  // namespace

std::vector<Port> find_ports(const std::string& sysfs, const std::string& nodes) {
  const std::set<std::string> openable = devices_with_nodes(sysfs, nodes);
  std::vector<Port> ports;
  for (const std::string& name : list_folder(sysfs + "/class/infiniband")) {
    const std::string folder = sformat("{}/class/infiniband/{}", sysfs, name);
    // UCX drives no other type, such as iWARP.
    if (!openable.contains(name) || !attribute(folder + "/node_type").ends_with(" CA")) continue;
    for (const std::string& number : list_folder(folder + "/ports")) {
      const std::string port = sformat("{}/ports/{}", folder, number);
      if (!attribute(port + "/state").ends_with(" ACTIVE")) continue;
      std::vector<std::string> interfaces = list_folder(folder + "/device/net");
      interfaces.push_back(attribute(port + "/gid_attrs/ndevs/0"));  // a bond's is only here
      ports.push_back(
          {sformat("{}:{}", name, number), bluefield_of(folder + "/device"), interfaces});
    }
  }
  std::ranges::sort(ports, {}, &Port::name);
  return ports;
}

std::vector<std::string> names_of(const std::vector<Port>& ports) {
  std::vector<std::string> names(ports.size());
  std::ranges::transform(ports, names.begin(), &Port::name);
  return names;
}

std::string card_of(const OwnDpu& dpu, const std::vector<Port>& ports) {
  if (!dpu.pci.empty()) return without_function(dpu.pci);
  std::set<std::string> cards;
  for (const Port& port : ports) cards.insert(port.bluefield);
  cards.erase("");
  if (cards.size() != dpu.count || dpu.index >= dpu.count) return {};
  return *std::next(cards.begin(), dpu.index);
}

const Port& best_port(const std::vector<Port>& candidates, const std::string& card,
                      const std::string& interface) {
  return *std::ranges::max_element(candidates, {}, [&](const Port& port) {
    return std::pair(!card.empty() && port.bluefield == card,
                     std::ranges::count(port.interfaces, interface) != 0);
  });
}

std::string interface_with(const std::string& address) {
  if (address.starts_with("127.")) return "lo";  // which has all of these, and lists one
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) fail_errno("cannot list the network interfaces");
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    std::array<char, NI_MAXHOST> text{};
    if (entry->ifa_addr != nullptr &&
        getnameinfo(entry->ifa_addr, sizeof(sockaddr_in6), text.data(), text.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0 &&
        address == text.data()) {
      const std::string label = entry->ifa_name;  // as "eth0:1" for a second address
      return label.substr(0, label.find(':'));
    }
  }
  fail(Errc::not_found, "no network interface has the address {}", address);
}

}  // namespace dpuo::ucx
