#include "launcher/protocol/rank_variables.hpp"

#include "config/job/variables.hpp"

namespace dpuo::launcher {

Settings step_variables(const Decision& decision) {
  const std::string file = decision.folder + "/" + kEndpointFileName;
  Settings variables{
      {kFileVariable, file}, {kSecondFileVariable, file}, {kOptionsVariable, decision.options}};
  if (decision.min_size_is_builtin) variables.emplace_back(kBuiltinMinSizeVariable, "1");
  return variables;
}

Settings rank_variables(const Daemons& daemons, uint32_t local_rank,
                        const std::vector<uint32_t>& cpus) {
  const ServiceProcess process = choose_process(daemons.node, local_rank, cpus);
  Settings variables{{kAddressVariable, process.dpu->address},
                     {kPortVariable, std::to_string(process.dpu->rank_ports[process.index])}};
  if (daemons.dpu_list.size() <= kMaxDpuListBytes) {
    variables.emplace_back(kDpuListVariable, daemons.dpu_list);
  }
  return variables;
}

}  // namespace dpuo::launcher
