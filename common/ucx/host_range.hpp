#pragma once

#include <cstddef>
#include <cstdint>

struct ucp_mem;

namespace dpuo::ucx {

// Bytes of an Import. The address is a number, since only the adapter may follow it.
struct HostRange {
  uint64_t address = 0;
  size_t bytes = 0;
  ucp_mem* handle = nullptr;
};

}  // namespace dpuo::ucx
