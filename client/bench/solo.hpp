#pragma once

#include <cstring>
#include <dpu_offload.hpp>

#include "config/job/rank_setup.hpp"

namespace dpuo::bench {

// Attaches this process as a world of its own, which needs neither MPI nor PMIx.
inline dpu_offload::Context attach_alone() {
  const auto copy = [](const void* send, void* recv, size_t bytes, void* /*arg*/) {
    std::memcpy(recv, send, bytes);
    return 0;
  };
  const dpuo_bootstrap bootstrap{0, 1, local_rank_from_environment().value_or(0), copy, nullptr};
  return dpu_offload::Context(&bootstrap);
}

}  // namespace dpuo::bench
