#pragma once

#include <vector>

#include "client/memory/cuda.hpp"
#include "client/mpi/buffers/region.hpp"

namespace dpuo::mpi {

// A host copy of a region on a device, in the same layout, for a host MPI that cannot take
// device memory.
class Mirror {
 public:
  Mirror(const Region& region, const cuda::Allocation& allocation);

  // Stands for the region's base.
  [[nodiscard]] void* base() const { return base_; }

  // Before each start: fetches the region if it will be read.
  void load() const;
  // Copies the region's bytes, and none between them, to the device if it was written.
  void deliver() const;

 private:
  cuda::Allocation allocation_;
  std::vector<char> memory_;
  void* base_;
  std::vector<cuda::Run> read_;
  std::vector<cuda::Run> written_;
};

}  // namespace dpuo::mpi
