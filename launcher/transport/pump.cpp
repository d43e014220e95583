#include "launcher/transport/pump.hpp"

#include <unistd.h>

#include <cerrno>

namespace dpuo::launcher {
namespace {

// The buffer starts small, since most programs write little.
constexpr size_t kLeastPumpBytes = 4096;
constexpr size_t kMostPumpBytes = size_t{128} << 10;
// More than an unprivileged user can make a pipe hold.
constexpr size_t kMaxTakenBytes = size_t{2} << 20;

}  // namespace

void Pump::watch(Poller& poller) {
  if (begin_ < end_) {
    poller.watch(to_.get(), POLLOUT, [this] { write_some(); });
    return;
  }
  poller.watch(from_.get(), POLLIN, [this] {
    if (read_some()) write_some();
  });
  poller.watch(to_.get(), 0, [this] { give_up(EPIPE); });
}

void Pump::take_all() {
  while (end_ < kMaxTakenBytes && read_some()) {
  }
}

void Pump::close_source() {
  from_.reset();
  if (begin_ == end_) to_.reset();
}

bool Pump::read_some() {
  if (!from_) return false;
  const size_t room = std::clamp<uint64_t>(bytes_read_, kLeastPumpBytes, kMostPumpBytes);
  if (buffer_.size() < end_ + room) buffer_.resize(end_ + room);
  const ssize_t got = read(from_.get(), &buffer_[end_], room);
  if (got > 0) {
    end_ += static_cast<size_t>(got);
    bytes_read_ += static_cast<uint64_t>(got);
  } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
    close_source();  // a terminal ends with EIO
  }
  return got > 0;
}

void Pump::write_some() {
  if (!to_) return;
  const ssize_t sent = write(to_.get(), &buffer_[begin_], end_ - begin_);
  if (sent < 0 && errno != EAGAIN && errno != EINTR) return give_up(errno);
  begin_ += static_cast<size_t>(std::max<ssize_t>(sent, 0));
  if (begin_ < end_) return;
  begin_ = end_ = 0;
  if (!from_) to_.reset();
}

void Pump::give_up(int cause) {
  if (!to_) return;
  write_error_ = cause;
  from_.reset();
  to_.reset();
}

}  // namespace dpuo::launcher
