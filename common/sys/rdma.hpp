#pragma once

#include "common/sys/file.hpp"

namespace dpuo {

inline constexpr const char* kRdmaFolder = "/sys/class/infiniband";

// Whether this machine has an RDMA device at all.
inline bool has_rdma_device() {
  static const bool found = !list_folder(kRdmaFolder).empty();
  return found;
}

}  // namespace dpuo
