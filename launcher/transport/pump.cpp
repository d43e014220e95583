#include "launcher/transport/pump.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>

namespace dpuo::launcher {
namespace {

// The buffer starts small, since most programs write little.
constexpr size_t kLeastPumpBytes = 4096;
constexpr size_t kMostPumpBytes = size_t{128} << 10;
// More than an unprivileged user can make a pipe hold.
constexpr size_t kMaxTakenBytes = size_t{2} << 20;

// Pieces that are moved do not merge, so small ones would fill a pipe long before its size.
constexpr int kLeastMovedBytes = 32 << 10;

bool is_pipe(const Fd& fd) {
  return fcntl(fd.get(), F_GETPIPE_SZ) > 0;
}

}  // namespace

Pump::Pump(Fd from, Fd to)
    : from_(std::move(from)), to_(std::move(to)), can_move_(is_pipe(from_) && is_pipe(to_)) {}

void Pump::watch(Poller& poller) {
  if (std::exchange(awaits_room_, false)) return poller.watch(to_.get(), POLLOUT, [] {});
  if (begin_ < end_) {
    poller.watch(to_.get(), POLLOUT, [this] { write_some(); });
    return;
  }
  poller.watch(from_.get(), POLLIN, [this] {
    if (!move_some() && read_some()) write_some();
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

// Between two pipes, the kernel passes pages on without a copy.
bool Pump::move_some() {
  int waiting = 0;
  if (!can_move_ || begin_ < end_ || ioctl(from_.get(), FIONREAD, &waiting) != 0 ||
      waiting < kLeastMovedBytes) {
    return false;
  }
  const ssize_t moved =
      splice(from_.get(), nullptr, to_.get(), nullptr, waiting, SPLICE_F_NONBLOCK);
  if (moved > 0) bytes_read_ += static_cast<uint64_t>(moved);
  awaits_room_ = moved < waiting && (moved > 0 || errno == EAGAIN);
  return moved > 0 || awaits_room_;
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
