#include "daemon/memory/pool.hpp"

#include <sys/mman.h>

#include "common/sys/error.hpp"
#include "common/text/text.hpp"

namespace dpuo::daemon {

Pool::Pool(size_t bytes) {
  if (bytes < kMinPoolBytes || bytes > kMaxPoolBytes) {
    fail(Errc::invalid, "the pool must be between {} and {}, not {}", format_bytes(kMinPoolBytes),
         format_bytes(kMaxPoolBytes), format_bytes(bytes));
  }
  bytes -= bytes % kBufferBytes;
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) fail_errno("cannot allocate a pool of {}", format_bytes(bytes));
  memory_ = {static_cast<char*>(start), bytes};
  for (size_t end = bytes; end > 0; end -= kBufferBytes) give_back(&memory_[end - kBufferBytes]);
  room_aside_ = (bytes - kMinPoolBytes) / kBufferBytes / 2;
}

Pool::~Pool() {
  munmap(memory_.data(), memory_.size());
}

char* Pool::take() {
  char* buffer = free_.back();
  free_.pop_back();
  return buffer;
}

std::vector<Pool::SetAside> Pool::set_aside(size_t count) {
  std::vector<SetAside> buffers;
  if (count > room_aside_ || !can_take(count, kMaxLevel + 1)) return buffers;
  buffers.reserve(count);
  for (; buffers.size() < count; --room_aside_) buffers.emplace_back(take(), GiveBack{this});
  return buffers;
}

void Pool::GiveBack::operator()(char* buffer) const {
  pool->give_back(buffer);
  ++pool->room_aside_;
}

void Pool::trim() {
  madvise(memory_.data(), memory_.size(), MADV_DONTNEED);
}

}  // namespace dpuo::daemon
