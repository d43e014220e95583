#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

// The CUDA driver, if the program has loaded it. We never load it, and need no CUDA to build.
namespace dpuo::mpi::cuda {

// Cheap enough for every call.
bool is_loaded();

struct Allocation {
  void* context;  // null for memory of a pool or of the virtual-memory calls
  int device;
  bool managed;
};

// Nothing for host memory.
std::optional<Allocation> find_allocation(const void* address);

struct Run {
  char* device;
  char* host;
  size_t bytes;
};

enum class Direction { to_host, to_device };

// Returns when the bytes are there. Works in any thread, and waits for none of the program's work.
void copy(const Allocation& allocation, const std::vector<Run>& runs, Direction direction);

}  // namespace dpuo::mpi::cuda
