#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

// The CUDA driver, if the program has loaded it. We never load it, and need no CUDA to build.
namespace dpuo::cuda {

// Cheap enough for every call.
bool is_loaded();

struct Allocation {
  void* context;  // null for memory of a pool or of the virtual-memory calls
  int device;
  bool managed;
  const void* address;
  uint64_t id;            // never used again
  bool has_more = false;  // the buffer goes on in another allocation
};

// Of the first byte; nothing for host memory.
std::optional<Allocation> find_allocation(const void* address);
// The same, for a buffer that lies within `bytes` from there.
std::optional<Allocation> find_allocation(const void* address, size_t bytes);

// A cudaMemcpy() may return before its bytes have landed. This returns once those to or from the
// allocation have. Call it in the program's thread, as it hands the buffer over.
void await_copies(const Allocation& allocation);

// Of this thread's context, if it has one.
std::optional<Allocation> current_device();

// New memory beside `neighbour`, which lasts as long as its context: to free it would wait for the
// program's kernels.
char* allocate(const Allocation& neighbour, size_t bytes);

struct Run {
  char* device;
  char* host;
  size_t bytes;
};

enum class Direction { to_host, to_device };

// Returns when the bytes are there. Works in any thread, and waits for none of the program's work.
void copy(const Allocation& allocation, const std::vector<Run>& runs, Direction direction);

}  // namespace dpuo::cuda
