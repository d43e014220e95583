#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <thread>

#include "client/memory/gpu_direct.hpp"
#include "client/memory/served_windows.hpp"
#include "common/protocol/messages.hpp"
#include "common/ucx/endpoint.hpp"
#include "common/ucx/memory.hpp"

namespace dpuo::client {

// A buffer that the daemon can reach while this object lives.
struct Exposed {
  Window window;
  std::unique_ptr<ucx::Registration> registration;  // none if this rank's thread serves it
  ServedWindows::Lease lease;                       // of a ServedBuffer
  std::optional<cuda::Allocation> device;
};

// The workers through which the daemon reaches this rank's memory. They are apart from the one for
// messages, so that a thread can serve them without locks.
class MemoryService {
 public:
  struct Daemon {
    std::string worker;
    uint64_t cookie = 0;
  };

  MemoryService(std::shared_ptr<const ucx::Context> network, Daemon daemon);
  ~MemoryService() { stop(); }
  MemoryService(const MemoryService&) = delete;
  MemoryService& operator=(const MemoryService&) = delete;

  // What the adapter will not register, such as read-only pages, or what would pin more than
  // pin_ceiling(), is left to the thread. Throws Errc::limit if the thread cannot reach it either.
  [[nodiscard]] Exposed expose(const void* address, uint64_t bytes,
                               ucx::Registration::Access access) const;
  // The thread serves it, on any path.
  [[nodiscard]] Exposed expose(std::shared_ptr<const ServedBuffer> buffer, int64_t first,
                               uint64_t bytes) const;

  // Changes to this path, and gives the request for its probe. Each path may be tried once.
  OpenMemory open(MemoryPath path);
  // Puts fresh bytes there, and tells whether the daemon has copied them.
  void reset_probe();
  [[nodiscard]] bool probe_copied() const;

  // Whether large buffers are exported from now on.
  void set_exporting(bool on) { exporting_ = on; }
  [[nodiscard]] bool exporting() const { return exporting_; }

  // Serves transfers: once from this thread, or from now on from another.
  void progress();
  void start_thread();

  // Once the daemon is Quiet: ends the thread, and returns whether all that it sent has arrived.
  bool fall_quiet(Deadline deadline);
  // After this, and without the worker for messages, the daemon cannot touch our memory, if
  // can_shut_out().
  void stop() noexcept;
  [[nodiscard]] bool can_shut_out() const {
    return path_ != MemoryPath::shared_memory && !exporting_;
  }

  [[nodiscard]] MemoryPath path() const { return path_; }
  // Whether device memory is worth trying, and whether this device's works.
  [[nodiscard]] bool may_reach_devices() const;
  [[nodiscard]] bool reaches(const cuda::Allocation& device) const;
  // On RDMA, for want of a cache.
  [[nodiscard]] bool registers_each_post() const {
    return path_ == MemoryPath::rdma && !has_cache_;
  }

 private:
  // One that has timed out may still be answered, so all stay.
  struct Probe {
    std::array<uint64_t, 2> words{};
    Exposed exposed;
  };

  // The one that registers.
  [[nodiscard]] const ucx::Context& context() const {
    return path_ == MemoryPath::shared_memory ? *shared_memory_ : *network_;
  }
  void pin_reply_buffers();
  [[nodiscard]] Exposed try_to_register(const void* address, uint64_t bytes,
                                        ucx::Registration::Access access) const;
  [[nodiscard]] Exposed expose_device(const cuda::Allocation& device, uint64_t bytes,
                                      ucx::Registration::Access access) const;
  void serve() noexcept;
  void stop_thread() noexcept;
  void answer(const ucx::Arrival& request);

  std::shared_ptr<const ucx::Context> network_;
  std::optional<ucx::Context> shared_memory_;
  Daemon daemon_;
  mutable GpuDirect gpu_direct_{*network_};
  MemoryPath path_ = MemoryPath::thread;
  bool has_cache_ = false;
  bool exporting_ = false;
  std::list<Probe> probes_;
  mutable ServedWindows served_;
  std::optional<ucx::Worker> shared_worker_;  // cross-memory attach needs it only to connect
  std::optional<ucx::Worker> worker_;
  std::optional<ucx::Endpoint> replies_;  // from the first request on: it takes a queue pair
  bool stopped_ = false;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace dpuo::client
