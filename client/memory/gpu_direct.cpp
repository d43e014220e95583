#include "client/memory/gpu_direct.hpp"

#include "client/memory/pinning.hpp"
#include "common/sys/crypto.hpp"
#include "common/sys/error.hpp"
#include "common/sys/log.hpp"
#include "common/ucx/complaints.hpp"
#include "common/ucx/memory.hpp"
#include "common/ucx/memory_events.hpp"

namespace dpuo::client {
namespace {

constexpr size_t kProbeBytes = 256;
constexpr std::chrono::seconds kProbeTime{5};

// Over a connection of its own: a refusal by the adapter breaks the one that it comes on.
bool moves_checked_bytes(const ucx::Context& context, const cuda::Allocation& neighbour) {
  check_room_for_queues();
  const std::string to_write = random_bytes(kProbeBytes);
  std::string on_device = random_bytes(2 * kProbeBytes);
  std::string read(kProbeBytes, '\0');
  char* device = cuda::allocate(neighbour, on_device.size());
  const std::vector<cuda::Run> all{{device, on_device.data(), on_device.size()}};
  cuda::copy(neighbour, all, cuda::Direction::to_device);

  const ucx::Complaints expected(UCS_LOG_LEVEL_WARN);
  const ucx::Registration registration(context, device, on_device.size(),
                                       ucx::Registration::Access::read_write);
  ucx::forget_registrations(device, on_device.size());
  ucx::Worker worker(context);
  std::optional<ucx::Endpoint> to_itself(std::in_place, worker, worker.address());
  const ucx::RemoteKey key(*to_itself, registration.packed_key());
  const auto address = reinterpret_cast<uintptr_t>(device);
  to_itself->read(read, address, key, nullptr);
  to_itself->write(to_write, address + kProbeBytes, key, nullptr);
  const bool flushed = to_itself->flush_now(kProbeTime);
  if (flushed) to_itself->note_quiet();
  to_itself.reset();
  worker.drain();

  cuda::copy(neighbour, all, cuda::Direction::to_host);
  return flushed && on_device == read + to_write;
}

}  // namespace

bool GpuDirect::reaches(const cuda::Allocation& allocation) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = by_device_.try_emplace(allocation.device, false);
  try {
    if (is_new) entry->second = moves_checked_bytes(context_, allocation);
  } catch (const Error& error) {
    log_debug("attach", "no GPUDirect with device {}: {}", allocation.device, error.what());
  }
  return entry->second;
}

}  // namespace dpuo::client
