// Prints the DPU of this task, and the card whose adapter it would use.
#include <cstdio>

#include "config/job/rank_setup.hpp"

int main() {
  const dpuo::RankEndpoint endpoint =
      dpuo::find_rank_endpoint(dpuo::local_rank_from_environment().value_or(0));
  std::printf("%s: card %u of %u, at '%s'\n", endpoint.dpu.c_str(), endpoint.card.index + 1,
              endpoint.card.count, endpoint.card.pci.c_str());
}
