#include "config/job/node_setup.hpp"

#include <sched.h>

#include <algorithm>
#include <array>

#include "common/sys/error.hpp"

namespace dpuo {

ServiceProcess choose_process(const NodeSetup& node, uint32_t local_rank,
                              const std::vector<uint32_t>& rank_cpus) {
  std::vector<const DpuEndpoint*> all;
  std::vector<const DpuEndpoint*> near;
  for (const NodeDpu& dpu : node.dpus) {
    if (dpu.endpoint.rank_ports.empty()) continue;
    all.push_back(&dpu.endpoint);
    if (std::find_first_of(rank_cpus.begin(), rank_cpus.end(), dpu.near_cpus.begin(),
                           dpu.near_cpus.end()) != rank_cpus.end()) {
      near.push_back(&dpu.endpoint);
    }
  }
  const auto& choices = near.empty() ? all : near;
  if (choices.empty()) fail(Errc::not_found, "{} has no service process", node.host);
  const DpuEndpoint* dpu = choices[local_rank % choices.size()];
  return {dpu, static_cast<uint32_t>(local_rank / choices.size() % dpu->rank_ports.size())};
}

std::vector<uint32_t> own_cpus() {
  std::array<cpu_set_t, 8> mask{};  // room for 8192 CPUs, the kernel's most
  std::vector<uint32_t> cpus;
  if (sched_getaffinity(0, sizeof mask, mask.data()) != 0) return cpus;
  for (uint32_t cpu = 0; cpu < sizeof mask * 8; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

}  // namespace dpuo
