#pragma once

#include <cstddef>
#include <cstdint>

// What we use of UCC's public interface from release 1.1 on, so that a build needs no UCC. Later
// releases append fields, which count only where a struct's mask says so. tests/ucc/abi_check.cpp
// compares this with UCC's own header.
namespace dpuo::ucc {

enum class Status : int {
  ok = 0,
  in_progress = 1,
  initialized = 2,
  not_supported = -1,
  invalid = -3,
  failed = -6,  // UCC_ERR_NO_MESSAGE
  timed_out = -8,
};

// NOLINTBEGIN(performance-enum-size)
enum class CollType : unsigned {
  allgather = 1U << 0,
  allgatherv = 1U << 1,
  allreduce = 1U << 2,
  alltoall = 1U << 3,
  alltoallv = 1U << 4,
  bcast = 1U << 6,
  gather = 1U << 9,
  reduce = 1U << 11,
  reduce_scatter = 1U << 12,
  scatter = 1U << 14,
};

enum class Memory : unsigned { host = 0, unknown = 5 };
// NOLINTEND(performance-enum-size)

// A predefined datatype is its index, shifted by this.
inline constexpr unsigned kDatatypeShift = 3;
inline constexpr uint64_t kUint8 = 5 << kDatatypeShift;

// The caller reads the status from here.
struct RequestHead {
  Status status = Status::initialized;
};

struct Oob {
  Status (*allgather)(void* send, void* recv, size_t bytes, void* info, void** request);
  Status (*test)(void* request);
  Status (*free)(void* request);
  void* info;
  uint32_t size;
  uint32_t rank;
};

struct ContextParams {
  static constexpr uint64_t kHasOob = 1U << 2;
  uint64_t mask;
  unsigned type;
  unsigned sync_type;
  Oob oob;
};

struct TeamParams {
  static constexpr uint64_t kHasSize = 1U << 5;
  static constexpr uint64_t kHasOob = 1U << 7;
  static constexpr uint64_t kHasMap = 1U << 10;
  uint64_t mask;
  uint64_t unused_a[6];
  uint64_t size;
  unsigned sync_type;
  Oob oob;
  uint64_t unused_b[7];
  unsigned map_type;
  uint64_t map_size;
};

struct EvenBuffer {
  void* base;
  uint64_t count;
  uint64_t datatype;
  Memory memory;
};

struct ListedBuffer {
  void* base;
  void* counts;
  void* displacements;
  uint64_t datatype;
  Memory memory;
};

union AnyBuffer {
  ListedBuffer listed;
  EvenBuffer even;
};

struct Callback {
  void (*function)(void* data, Status status) = nullptr;
  void* data = nullptr;
};

struct CollArgs {
  // Of the mask:
  static constexpr uint64_t kHasFlags = 1U << 0;
  static constexpr uint64_t kHasTag = 1U << 1;
  static constexpr uint64_t kHasCallback = 1U << 2;
  static constexpr uint64_t kHasWorkBuffer = 1U << 3;
  static constexpr uint64_t kHasActiveSet = 1U << 4;
  // Of the flags:
  static constexpr uint64_t kInPlace = 1U << 0;
  static constexpr uint64_t kPersistent = 1U << 1;
  static constexpr uint64_t kWideCounts = 1U << 2;
  static constexpr uint64_t kWideDisplacements = 1U << 3;
  static constexpr uint64_t kTimeout = 1U << 6;

  [[nodiscard]] bool has(uint64_t flag) const {
    return (mask & kHasFlags) != 0 && (flags & flag) != 0;
  }

  uint64_t mask;
  CollType type;
  AnyBuffer src;
  AnyBuffer dst;
  unsigned op;
  uint64_t flags;
  uint64_t root;
  unsigned error_type;
  uint16_t tag;
  void* work_buffer;
  Callback callback;
  double timeout;
};

struct Event {
  unsigned type;
  void* context;
  size_t context_bytes;
  RequestHead* request;
};

// The functions that we stand in for, as X(name without "ucc_", arguments).
#define DPUO_UCC_FUNCTIONS(X)                                      \
  X(context_create, void*, const ContextParams*, void*, void**)    \
  X(context_progress, void*)                                       \
  X(context_destroy, void*)                                        \
  X(team_create_post, void**, uint32_t, const TeamParams*, void**) \
  X(team_create_test, void*)                                       \
  X(team_destroy, void*)                                           \
  X(collective_init, CollArgs*, RequestHead**, void*)              \
  X(collective_post, RequestHead*)                                 \
  X(collective_finalize, RequestHead*)                             \
  X(collective_triggered_post, void*, Event*)

struct Functions {
#define DPUO_UCC_MEMBER(name, ...) Status (*name)(__VA_ARGS__);
  DPUO_UCC_FUNCTIONS(DPUO_UCC_MEMBER)
};

}  // namespace dpuo::ucc
