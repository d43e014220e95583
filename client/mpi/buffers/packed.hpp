#pragma once

#include "client/memory/cuda.hpp"
#include "client/memory/served_buffer.hpp"
#include "client/mpi/buffers/region.hpp"

namespace dpuo::mpi {

// A region's bytes as they travel, whatever its datatypes and its kind of memory. It holds no copy
// of them, and makes no MPI call once it is made, so a thread of ours can serve the DPU from it.
class Packed final : public client::ServedBuffer {
 public:
  explicit Packed(const Region& region);

  void read(uint64_t offset, std::span<char> into) const override;
  void write(uint64_t offset, std::span<const char> from) const override;
  [[nodiscard]] std::optional<cuda::Allocation> device() const override { return device_; }

 private:
  struct Part {
    int64_t offset;
    uint64_t end;  // among the packed bytes
    TypeMap::Ptr map;
  };

  void copy(uint64_t offset, std::span<char> packed, cuda::Direction direction) const;

  void* base_;
  std::optional<cuda::Allocation> device_;
  std::vector<Part> parts_;
};

}  // namespace dpuo::mpi
