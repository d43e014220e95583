#pragma once

#include <map>
#include <mutex>

#include "client/memory/cuda.hpp"
#include "common/ucx/context.hpp"

namespace dpuo::client {

// Whether a rank's RDMA adapter can read and write a GPU's memory. That it registers the memory
// does not tell: an IOMMU or a PCI switch between the two may still drop the bytes.
class GpuDirect {
 public:
  explicit GpuDirect(const ucx::Context& context) : context_(context) {}

  // Tries at the first call for each device. Any thread may call it.
  bool reaches(const cuda::Allocation& allocation);

 private:
  const ucx::Context& context_;
  std::mutex mutex_;
  std::map<int, bool> by_device_;
};

}  // namespace dpuo::client
