#include "daemon/engine/layout.hpp"

#include <algorithm>

#include "common/sys/error.hpp"

namespace dpuo::daemon {

Layout::Layout(std::vector<uint32_t> world_ranks, const std::vector<uint32_t>& service_of,
               uint32_t own_service)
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
}

Layout::Layout(uint32_t sending_service, uint32_t receiving_service, uint32_t own_service)
    : Layout({0, 1}, {sending_service, receiving_service}, own_service) {}

}  // namespace dpuo::daemon
