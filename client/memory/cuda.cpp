#include "client/memory/cuda.hpp"

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <mutex>
#include <unordered_set>

#include "common/sys/error.hpp"

namespace dpuo::cuda {
namespace {

// The values of cuda.h.
enum Attribute {
  kContext = 1,
  kMemoryType = 2,
  kSyncMemops = 6,
  kBufferId = 7,
  kIsManaged = 8,
  kDeviceOrdinal = 9
};
constexpr unsigned kDeviceMemory = 2;
constexpr unsigned kNonBlockingStream = 1;
constexpr uintptr_t kLegacyStream = 1;
constexpr uintptr_t kPerThreadStream = 2;

constexpr size_t kMaxRememberedAllocations = 4096;

std::atomic<void*> driver{nullptr};

template <class... Args>
int call(const char* name, Args... args) {
  auto* function = reinterpret_cast<int (*)(Args...)>(dlsym(driver.load(), name));
  if (function == nullptr) fail(Errc::system, "the CUDA driver lacks {}", name);
  return function(args...);
}

template <class... Args>
void require(const char* name, Args... args) {
  if (const int result = call(name, args...); result != 0) {
    fail(Errc::system, "cannot stage a device buffer: {} returned error {}", name, result);
  }
}

// Runs a driver call at the end of a scope.
template <class Argument>
class Undo {
 public:
  Undo(const char* name, Argument argument)
      : function_(reinterpret_cast<int (*)(Argument)>(dlsym(driver.load(), name))),
        argument_(argument) {}
  Undo(const Undo&) = delete;
  Undo& operator=(const Undo&) = delete;
  ~Undo() {
    if (function_ != nullptr) function_(argument_);
  }

 private:
  int (*function_)(Argument);
  Argument argument_;
};

// Makes an allocation's context the current one.
class InContext {
 public:
  explicit InContext(const Allocation& allocation) : context_(allocation.context) {
    if (context_ == nullptr) {
      int device = 0;
      require("cuDeviceGet", &device, allocation.device);
      require("cuDevicePrimaryCtxRetain", &context_, device);
      release_.emplace("cuDevicePrimaryCtxRelease_v2", device);
    }
    require("cuCtxPushCurrent_v2", context_);
    pop_.emplace("cuCtxPopCurrent_v2", &context_);
  }

 private:
  void* context_;
  std::optional<Undo<int>> release_;
  std::optional<Undo<void**>> pop_;
};

// The allocations whose copies have all landed when they return.
class Synchronous {
 public:
  bool has(uint64_t id) {
    const std::lock_guard lock(mutex_);
    return ids_.contains(id);
  }
  void add(uint64_t id) {
    const std::lock_guard lock(mutex_);
    if (ids_.size() == kMaxRememberedAllocations) ids_.clear();
    ids_.insert(id);
  }

 private:
  std::mutex mutex_;
  std::unordered_set<uint64_t> ids_;
};

int read_load_count(dl_phdr_info* info, size_t /*size*/, void* count) {
  *static_cast<uint64_t*>(count) = info->dlpi_adds;
  return 1;
}

}  // namespace

bool is_loaded() {
  if (driver.load(std::memory_order_acquire) != nullptr) return true;
  // Looking for the library takes microseconds, so look only when some library has been loaded.
  static std::atomic<uint64_t> loads_seen{0};
  uint64_t loads = 0;
  dl_iterate_phdr(read_load_count, &loads);
  if (loads != loads_seen.load()) {
    if (void* handle = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD)) driver = handle;
    loads_seen = loads;
  }
  return driver.load() != nullptr;
}

std::optional<Allocation> find_allocation(const void* address) {
  using GetAttributes = int(unsigned, Attribute*, void**, const void*);
  static auto* const get_attributes =
      reinterpret_cast<GetAttributes*>(dlsym(driver.load(), "cuPointerGetAttributes"));
  void* context = nullptr;
  unsigned type = 0;
  unsigned managed = 0;
  int device = 0;
  uint64_t id = 0;
  Attribute attributes[] = {kContext, kMemoryType, kIsManaged, kDeviceOrdinal, kBufferId};
  void* values[] = {static_cast<void*>(&context), &type, &managed, &device, &id};
  // It fails before cuInit, when there can be no device memory.
  if (get_attributes == nullptr ||
      get_attributes(std::size(attributes), attributes, values, address) != 0 ||
      (type != kDeviceMemory && managed == 0)) {
    return std::nullopt;
  }
  return Allocation{context, device, managed != 0, address, id};
}

std::optional<Allocation> find_allocation(const void* address, size_t bytes) {
  std::optional<Allocation> first = find_allocation(address);
  if (first && bytes > 1) {
    const auto last = find_allocation(static_cast<const char*>(address) + bytes - 1);
    first->has_more = !last || last->id != first->id;
  }
  return first;
}

void await_copies(const Allocation& allocation) {
  static auto& synchronous = *new Synchronous;  // a program may call MPI from an exit handler
  if (!allocation.has_more && synchronous.has(allocation.id)) return;
  const InContext in_context(allocation);
  // The attribute covers only later copies, and memory of the virtual-memory calls refuses it.
  const unsigned on = 1;
  const bool is_set = call("cuPointerSetAttribute", &on, kSyncMemops, allocation.address) == 0;
  require("cuStreamSynchronize", kLegacyStream);
  require("cuStreamSynchronize", kPerThreadStream);
  if (is_set) synchronous.add(allocation.id);
}

std::optional<Allocation> current_device() {
  Allocation current{};
  if (!is_loaded() || call("cuCtxGetCurrent", &current.context) != 0 ||
      current.context == nullptr || call("cuCtxGetDevice", &current.device) != 0) {
    return std::nullopt;
  }
  return current;
}

char* allocate(const Allocation& neighbour, size_t bytes) {
  const InContext in_context(neighbour);
  char* address = nullptr;
  require("cuMemAlloc_v2", &address, bytes);
  return address;
}

void copy(const Allocation& allocation, const std::vector<Run>& runs, Direction direction) {
  if (runs.empty()) return;
  const InContext in_context(allocation);
  void* stream = nullptr;
  require("cuStreamCreate", &stream, kNonBlockingStream);
  const Undo<void*> destroy("cuStreamDestroy_v2", stream);
  for (const Run& run : runs) {
    if (direction == Direction::to_host) {
      require("cuMemcpyDtoHAsync_v2", run.host, run.device, run.bytes, stream);
    } else {
      require("cuMemcpyHtoDAsync_v2", run.device, run.host, run.bytes, stream);
    }
  }
  require("cuStreamSynchronize", stream);
}

}  // namespace dpuo::cuda
