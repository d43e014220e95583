#include "client/memory/memory_service.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "client/memory/pinning.hpp"
#include "common/protocol/lifeline.hpp"
#include "common/sys/crypto.hpp"
#include "common/sys/fd.hpp"
#include "common/sys/last_words.hpp"
#include "common/sys/log.hpp"
#include "common/ucx/complaints.hpp"
#include "common/ucx/memory_events.hpp"
#include "common/wire/message.hpp"

namespace dpuo::client {
namespace {

using Access = ucx::Registration::Access;

// Through the kernel, so that device memory is a refusal and not a fault.
bool is_readable(const void* address) {
  char byte = 0;
  const iovec to{&byte, 1};
  const iovec from{const_cast<void*>(address), 1};  // NOLINT(cppcoreguidelines-pro-type-const-cast)
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1;
}

// UCX brings its cache of registrations down to size only when it meets a new buffer.
void trim_cache(const ucx::Context& context) {
  void* page = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return;
  try {
    const ucx::Registration unused(context, page, 1, Access::read_write);
  } catch (const Error&) {
    // Then the cache stays as it is, and the thread serves.
  }
  munmap(page, 1);
}

bool make_room_to_pin(const ucx::Context& context, uint64_t bytes, uint64_t ceiling) {
  if (bytes > ceiling) return false;
  if (pinned_bytes() <= ceiling - bytes) return true;
  trim_cache(context);
  return pinned_bytes() <= ceiling - bytes;
}

}  // namespace

MemoryService::MemoryService(std::shared_ptr<const ucx::Context> network, Daemon daemon)
    : network_(std::move(network)), daemon_(std::move(daemon)), worker_(*network_) {
  worker_->on_arrival(kMemoryRequest, [this](const ucx::Arrival& request) { answer(request); });
  if (network_->uses_rdma()) pin_reply_buffers();
}

void MemoryService::pin_reply_buffers() {
  worker_->on_arrival(kMemoryReply, [](const ucx::Arrival& /*filling*/) {});
  ucx::Endpoint to_itself(*worker_, worker_->address());
  pin_send_buffers(to_itself);
  if (!to_itself.flush_now(Lifeline::kAnswerWithin * 4)) {
    fail(Errc::unreachable, "this host's RDMA adapter does not deliver a message to itself");
  }
  to_itself.note_quiet();
}

void MemoryService::answer(const ucx::Arrival& request) {
  static const size_t header_bytes = wire::encode(MemoryHeader{}).size();
  if (stopped_ || request.header.size() != header_bytes || request.rendezvous) return;
  const auto header = wire::decode<MemoryHeader>(request.header);
  if (header.cookie != daemon_.cookie) return;
  if (!replies_) replies_.emplace(*worker_, daemon_.worker);
  const std::span written(static_cast<const char*>(request.data), request.bytes);
  // The header, and then what had to be packed.
  const auto kept = std::make_shared<std::string>(request.header);
  std::span<char> read;
  if (ServedWindows::is_made_up(header.address)) {
    kept->resize(header_bytes + header.bytes_to_read);
    read = std::span(*kept).subspan(header_bytes);
    if (!written.empty()) served_.write(header.address, written);
    if (!read.empty()) served_.read(header.address, read);
  } else {
    read = {reinterpret_cast<char*>(header.address), header.bytes_to_read};
    std::ranges::copy(written, read.data());
  }
  // If this fails, the daemon is gone or sees its own end of the connection break.
  replies_->send(kMemoryReply, {kept->data(), header_bytes}, read, /*eager=*/true,
                 [kept](ucs_status_t) {});
}

Exposed MemoryService::expose(const void* address, uint64_t bytes, Access access) const {
  if (bytes == 0) return {};
  if (const auto device =
          cuda::is_loaded() ? cuda::find_allocation(address, bytes) : std::nullopt) {
    return expose_device(*device, bytes, access);
  }
  if (has_cache_ && ucx::unmapping_reports_have_ended() && is_readable(address)) {
    return {{reinterpret_cast<uintptr_t>(address), bytes}};
  }
  const auto ceiling = path_ == MemoryPath::rdma ? pin_ceiling() : std::nullopt;
  if (!ceiling) return try_to_register(address, bytes, access);
  static std::mutex counting;  // so that two threads do not count on the same room
  const std::lock_guard lock(counting);
  if (!make_room_to_pin(context(), bytes, *ceiling) && is_readable(address)) {
    return {{reinterpret_cast<uintptr_t>(address), bytes}};
  }
  return try_to_register(address, bytes, access);
}

// Only our own UCX can be kept from caching a registration past cudaFree().
bool MemoryService::may_reach_devices() const {
  return path_ == MemoryPath::rdma && ucx::ucx_is_private;
}

bool MemoryService::reaches(const cuda::Allocation& device) const {
  return may_reach_devices() && gpu_direct_.reaches(device);
}

Exposed MemoryService::expose_device(const cuda::Allocation& device, uint64_t bytes,
                                     Access access) const {
  Exposed exposed{.window = {reinterpret_cast<uintptr_t>(device.address), bytes}, .device = device};
  if (device.managed) return exposed;  // its pages move, but the thread can follow them
  if (!reaches(device)) fail(Errc::limit, "the DPU cannot reach this device's memory");
  exposed.registration =
      std::make_unique<ucx::Registration>(*network_, device.address, bytes, access);
  ucx::forget_registrations(device.address, bytes);
  exposed.window.key = exposed.registration->packed_key();
  return exposed;
}

Exposed MemoryService::try_to_register(const void* address, uint64_t bytes, Access access) const {
  Exposed exposed{{reinterpret_cast<uintptr_t>(address), bytes}};
  if (path_ == MemoryPath::thread) return exposed;
  try {
    exposed.registration = std::make_unique<ucx::Registration>(context(), address, bytes, access);
  } catch (const Error&) {
    if (path_ != MemoryPath::rdma || !is_readable(address)) throw;
    return exposed;
  }
  exposed.window.key = exposed.registration->packed_key();
  if (exporting_ && bytes >= kMinUnstagedBytes) {
    exposed.window.exported = exposed.registration->exported();
  }
  return exposed;
}

Exposed MemoryService::expose(std::shared_ptr<const ServedBuffer> buffer, int64_t first,
                              uint64_t bytes) const {
  if (bytes == 0) return {};
  const std::optional<cuda::Allocation> device = buffer->device();
  ServedWindows::Lease lease = served_.open(std::move(buffer), first, bytes);
  const Window window{ServedWindows::address_of(lease), bytes};
  return {window, nullptr, std::move(lease), device};
}

OpenMemory MemoryService::open(MemoryPath path) {
  if (path == MemoryPath::shared_memory) {
    shared_memory_.emplace(ucx::Purpose{});
    shared_worker_.emplace(*shared_memory_);
  }
  path_ = path;
  Probe& probe = probes_.emplace_back();
  probe.exposed = try_to_register(probe.words.data(), sizeof probe.words, Access::read_write);
  if (path == MemoryPath::rdma) {
    // An adapter gives each new registration another key.
    const Exposed again =
        try_to_register(probe.words.data(), sizeof probe.words, Access::read_write);
    has_cache_ = again.window.key == probe.exposed.window.key;
  }
  reset_probe();
  return {path_, worker_->address(), shared_worker_ ? shared_worker_->address() : "",
          probe.exposed.window};
}

void MemoryService::progress() {
  if (shared_worker_) shared_worker_->progress();
  worker_->progress();
}

void MemoryService::reset_probe() {
  probes_.back().words = {wire::decode<uint64_t>(random_bytes(sizeof(uint64_t))) | 1, 0};
}

bool MemoryService::probe_copied() const {
  return probes_.back().words[0] == probes_.back().words[1];
}

void MemoryService::start_thread() {
  // The program's signals are for its own threads.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&all, fault);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const auto restore = [](sigset_t* mask) { pthread_sigmask(SIG_SETMASK, mask, nullptr); };
  const std::unique_ptr<sigset_t, decltype(restore)> guard(&before, restore);
  thread_ = std::thread([this] { serve(); });
  pthread_setname_np(thread_.native_handle(), "dpu-offload");
}

void MemoryService::serve() noexcept {
  try {
    const int fd = worker_->fd();
    for (;;) {
      // UCX blames the network for a daemon that has died, whose socket tells the real cause.
      const ucx::Complaints complaints;
      const bool idle = !worker_->progress() && worker_->arm();
      if (complaints.any()) log_debug("memory", "{}", complaints.appended_to("UCX says"));
      // After arm(), which swallows stop()'s signal.
      if (stopping_) return;
      if (idle) wait_for(fd, POLLIN, Deadline::never());
    }
  } catch (const std::exception& error) {
    // Nobody else would notice, and the collectives of all ranks would wait for ever.
    tell_last_words(sformat("cannot serve the DPU's transfers: {}", error.what()));
    std::quick_exit(EXIT_FAILURE);
  }
}

void MemoryService::stop_thread() noexcept {
  if (!thread_.joinable()) return;
  stopping_ = true;
  worker_->wake();
  thread_.join();
}

bool MemoryService::fall_quiet(Deadline deadline) {
  stop_thread();
  if (!replies_) return true;
  if (!replies_->flush_now(deadline)) return false;
  replies_->note_quiet();
  return true;
}

void MemoryService::stop() noexcept {
  stop_thread();
  stopped_ = true;
  replies_.reset();
  worker_.reset();
  shared_worker_.reset();
}

}  // namespace dpuo::client
