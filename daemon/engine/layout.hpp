#pragma once

#include <cstdint>
#include <vector>

namespace dpuo::daemon {

// Where a group's ranks are, as one daemon sees it. A node is a service process that serves some of
// them; a group's nodes are numbered in the order of their services.
struct Layout {
  // `service_of` is by world rank, and `dpu_by_service` names each service's DPU by any number.
  // Throws Errc::invalid.
  Layout(std::vector<uint32_t> world_ranks, const std::vector<uint32_t>& service_of,
         const std::vector<uint32_t>& dpu_by_service, uint32_t own_service);
  // The two ends of a message, one of them here: rank 0 sends and rank 1 receives.
  Layout(uint32_t sending_service, uint32_t receiving_service, uint32_t own_service);

  [[nodiscard]] uint32_t size() const { return static_cast<uint32_t>(members.size()); }
  [[nodiscard]] uint32_t nodes() const { return static_cast<uint32_t>(services.size()); }
  [[nodiscard]] bool is_local(uint32_t rank) const { return node_of[rank] == self; }

  std::vector<uint32_t> members;   // rank to world rank
  std::vector<uint32_t> node_of;   // rank to node
  std::vector<uint32_t> services;  // node to service
  std::vector<uint32_t> locals;    // this node's ranks, ascending
  // Nodes on one DPU share its link. Both are empty for a message.
  std::vector<uint32_t> dpu_of;                 // node to DPU
  std::vector<std::vector<uint32_t>> nodes_on;  // DPU to its nodes, ascending
  uint32_t self = 0;
  uint64_t tag = 0;  // by which its ranks know it
};

}  // namespace dpuo::daemon
