#include "launcher/host/locality.hpp"

#include <algorithm>

#include "common/sys/error.hpp"

namespace dpuo::launcher {
namespace {

std::string_view card_of(std::string_view address) {
  return address.substr(0, address.find('.'));
}

}  // namespace

std::vector<PciFunction> cards_of_dpus(const SiteNode& node,
                                       const std::vector<PciFunction>& functions) {
  std::vector<const PciFunction*> cards;  // a card with two ports has two functions
  for (const PciFunction& function : functions) {
    if (function.bluefield.empty()) continue;
    if (cards.empty() || card_of(cards.back()->address) != card_of(function.address)) {
      cards.push_back(&function);
    }
  }
  std::vector<PciFunction> own;
  for (const SiteDpu& dpu : node.dpus) {
    if (dpu.pci.empty()) {
      if (cards.size() != node.dpus.size()) return {};
      own.push_back(*cards[own.size()]);
      continue;
    }
    const auto found = std::find_if(functions.begin(), functions.end(),
                                    [&](const PciFunction& f) { return f.address == dpu.pci; });
    if (found == functions.end()) {
      fail(Errc::not_found, "there is no PCI device at {}, where {} should be", dpu.pci, dpu.name);
    }
    own.push_back(*found);
  }
  return own;
}

std::vector<std::vector<uint32_t>> cpus_near_dpus(const SiteNode& node,
                                                  const std::vector<PciFunction>& functions) {
  std::vector<std::vector<uint32_t>> near;
  for (const PciFunction& card : cards_of_dpus(node, functions)) near.push_back(card.near_cpus);
  return near;
}

}  // namespace dpuo::launcher
