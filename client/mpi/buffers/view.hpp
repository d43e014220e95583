#pragma once

#include "client/mpi/buffers/packed.hpp"
#include "client/mpi/core/dpu.hpp"

namespace dpuo::mpi {

// A region as the DPU takes it: the program's own memory where its runs are long, and else bytes
// that this rank's thread packs as they are needed. Layout is local, so it never decides a route.
struct View {
  View(const Region& region, Dpu::Reach reach);

  void* base = nullptr;
  BlockList blocks;
  std::shared_ptr<const Packed> served;  // in place of `base`
  bool on_device = false;
};

// Starts the Work that describe(reach) gives. Device memory may prove to be out of the adapter's
// reach, and is then served too.
RunPtr start_within_reach(Dpu& dpu, const auto& describe) {
  const Dpu::Reach reach = dpu.reach();
  try {
    return dpu.start(describe(reach));
  } catch (const Error& error) {
    if (error.code() != Errc::limit || !reach.device_memory) throw;
    return dpu.start(describe(Dpu::Reach{.direct = reach.direct}));
  }
}

}  // namespace dpuo::mpi
