#include "common/sys/fd.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "common/sys/error.hpp"

namespace dpuo {

void Fd::reset(int fd) noexcept {
  if (fd_ >= 0) ::close(fd_);
  fd_ = fd;
}

Fd checked_fd(int fd, const char* call) {
  if (fd < 0) fail_errno("{}", call);
  return Fd(fd);
}

Fd duplicate(int fd) {
  return checked_fd(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "cannot copy a descriptor");
}

std::pair<Fd, Fd> make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_errno("cannot make a pipe");
  return {Fd(ends[0]), Fd(ends[1])};
}

void close_from(int first) {
#ifdef SYS_close_range
  if (syscall(SYS_close_range, first, ~0U, 0) == 0) return;
#endif
  const long end = std::min(sysconf(_SC_OPEN_MAX), 1L << 20);
  for (int fd = first; fd < end; ++fd) close(fd);
}

void set_nonblocking(int fd) {
  const int flags = fcntl(fd, F_GETFL);
  if (flags < 0 || fcntl(fd, F_SETFL, flags | O_NONBLOCK) != 0) fail_errno("fcntl");
}

bool wait_for(int fd, short events, Deadline deadline) {
  pollfd entry{fd, events, 0};
  for (;;) {
    const int ready = poll(&entry, 1, deadline.poll_ms());
    if (ready >= 0) return ready > 0;
    if (errno != EINTR) fail_errno("poll");
  }
}

void write_all(int fd, std::string_view bytes, Deadline deadline) {
  while (!bytes.empty()) {
    ssize_t sent = send(fd, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && errno == ENOTSOCK) sent = write(fd, bytes.data(), bytes.size());
    if (sent >= 0) {
      bytes.remove_prefix(static_cast<size_t>(sent));
    } else if (errno == EAGAIN) {
      if (!wait_for(fd, POLLOUT, deadline)) fail(Errc::timeout, "timed out while sending");
    } else if (errno != EINTR) {
      fail_errno("cannot write");
    }
  }
}

void read_exactly(int fd, std::span<char> into, Deadline deadline) {
  while (!into.empty()) {
    const ssize_t got = recv(fd, into.data(), into.size(), MSG_DONTWAIT);
    if (got > 0) {
      into = into.subspan(static_cast<size_t>(got));
    } else if (got == 0) {
      fail(Errc::closed, "the connection was closed");
    } else if (errno == EAGAIN) {
      if (!wait_for(fd, POLLIN, deadline)) fail(Errc::timeout, "no answer in time");
    } else if (errno != EINTR) {
      fail_errno("cannot read");
    }
  }
}

}  // namespace dpuo
