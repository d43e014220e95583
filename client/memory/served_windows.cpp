#include "client/memory/served_windows.hpp"

#include "common/operation/blocks.hpp"
#include "common/sys/error.hpp"

namespace dpuo::client {

// Windows lie kMaxBufferBytes apart, and take the places in turn.
ServedWindows::Lease ServedWindows::open(std::shared_ptr<const ServedBuffer> buffer, int64_t first,
                                         uint64_t bytes) {
  constexpr uint64_t kPlaces = kFirstAddress / kMaxBufferBytes;
  if (first < 0 || bytes > kMaxBufferBytes) fail(Errc::invalid, "a block lies outside its buffer");
  const std::lock_guard lock(mutex_);
  if (open_.size() == kPlaces) fail(Errc::limit, "a rank may serve at most {} buffers", kPlaces);
  do {
    last_address_ = (last_address_ + kMaxBufferBytes) | kFirstAddress;
  } while (open_.contains(last_address_));
  const ServedBuffer* leased = buffer.get();
  open_.emplace(last_address_, Part{std::move(buffer), static_cast<uint64_t>(first), bytes});
  return {leased, Closer{this, last_address_}};
}

void ServedWindows::close(uint64_t address) {
  std::unique_lock lock(mutex_);
  const auto closed = open_.extract(address);
  lock.unlock();  // before the buffer's destructor, which is not ours
}

ServedWindows::Part ServedWindows::find(uint64_t address, uint64_t bytes) const {
  const uint64_t offset = address % kMaxBufferBytes;
  const std::lock_guard lock(mutex_);
  const auto found = open_.find(address - offset);
  if (found == open_.end() || bytes > found->second.bytes || offset > found->second.bytes - bytes) {
    fail(Errc::protocol, "the daemon asked for {} bytes that lie in no buffer", bytes);
  }
  return {found->second.buffer, found->second.offset + offset, bytes};
}

void ServedWindows::read(uint64_t address, std::span<char> into) const {
  const Part part = find(address, into.size());
  part.buffer->read(part.offset, into);
}

void ServedWindows::write(uint64_t address, std::span<const char> from) const {
  const Part part = find(address, from.size());
  part.buffer->write(part.offset, from);
}

}  // namespace dpuo::client
