#pragma once

#include <cstddef>

#include "common/ucx/context.hpp"

// What importing a host's memory needs of UCX 1.15's interface. It stands here because the daemon
// of the tarball is built with older headers than the UCX that it runs with.
namespace dpuo::ucx {

// Whether UCX's headers know exported memory handles.
#define DPUO_UCX_EXPORTS (UCP_API_VERSION >= UCP_VERSION(1, 15))

inline constexpr uint64_t kFeatureExportedMemory = 1 << 7;
inline constexpr uint64_t kFieldExportedBuffer = 1 << 5;

struct ImportParams {
  uint64_t field_mask = kFieldExportedBuffer;
  void* address = nullptr;
  size_t length = 0;
  unsigned flags = 0;
  unsigned prot = 0;
  ucs_memory_type_t memory_type = UCS_MEMORY_TYPE_HOST;
  const void* exported_buffer = nullptr;
};

#if DPUO_UCX_EXPORTS
static_assert(kFeatureExportedMemory == UCP_FEATURE_EXPORTED_MEMH);
static_assert(kFieldExportedBuffer == UCP_MEM_MAP_PARAM_FIELD_EXPORTED_MEMH_BUFFER);
static_assert(offsetof(ImportParams, exported_buffer) ==
              offsetof(ucp_mem_map_params_t, exported_memh_buffer));
#endif

// With the headers of 1.12, a transfer cannot name an import.
inline constexpr bool kCanNameImports = UCP_API_MINOR > 12;

inline bool has_exports() {
  return kCanNameImports && minor_version() >= 15;
}

}  // namespace dpuo::ucx
