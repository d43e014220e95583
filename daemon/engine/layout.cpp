#include "daemon/engine/layout.hpp"

#include <algorithm>
#include <unordered_map>

#include "common/sys/error.hpp"

namespace dpuo::daemon {

Layout::Layout(std::vector<uint32_t> world_ranks, const std::vector<uint32_t>& service_of,
               const std::vector<uint32_t>& dpu_by_service, uint32_t own_service)
    : members(std::move(world_ranks)) {
  std::vector<bool> seen(service_of.size());
  for (const uint32_t member : members) {
    if (member >= seen.size() || seen[member]) fail(Errc::invalid, "a group has a bad member list");
    seen[member] = true;
    services.push_back(service_of[member]);
  }
  std::sort(services.begin(), services.end());
  services.erase(std::unique(services.begin(), services.end()), services.end());
  services.shrink_to_fit();

  const auto node = [&](uint32_t service) {
    const auto found = std::lower_bound(services.begin(), services.end(), service);
    return static_cast<uint32_t>(found - services.begin());
  };
  self = node(own_service);
  for (uint32_t rank = 0; rank < size(); ++rank) {
    const uint32_t service = service_of[members[rank]];
    node_of.push_back(node(service));
    if (service == own_service) locals.push_back(rank);
  }
  if (locals.empty()) fail(Errc::invalid, "a group has no member here");

  std::unordered_map<uint32_t, uint32_t> number_of;
  for (const uint32_t service : services) {
    const auto [entry, is_new] = number_of.try_emplace(dpu_by_service[service], nodes_on.size());
    if (is_new) nodes_on.emplace_back();
    nodes_on[entry->second].push_back(static_cast<uint32_t>(dpu_of.size()));
    dpu_of.push_back(entry->second);
  }
}

Layout::Layout(uint32_t sending_service, uint32_t receiving_service, uint32_t own_service)
    : members{0, 1} {
  if (sending_service == receiving_service) {
    node_of = {0, 0};
    services = {own_service};
    locals = members;
  } else {
    self = own_service == sending_service ? 0 : 1;
    node_of = members;
    services = {sending_service, receiving_service};
    locals = {self};
  }
}

}  // namespace dpuo::daemon
