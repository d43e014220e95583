#pragma once

#include <span>
#include <string_view>
#include <utility>

#include "common/sys/deadline.hpp"

namespace dpuo {

// Owns a descriptor. Every descriptor that we open is close-on-exec.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Fd() { reset(); }

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  int release() { return std::exchange(fd_, -1); }
  void reset(int fd = -1) noexcept;

 private:
  int fd_ = -1;
};

// Takes what a system call returned, and throws its error if that is no descriptor.
Fd checked_fd(int fd, const char* call);

// Numbered above the standard streams.
Fd duplicate(int fd);

// The end to read, and the end to write. Both block.
std::pair<Fd, Fd> make_pipe();

// Closes this descriptor and all higher ones. Makes only system calls.
void close_from(int first);

void set_nonblocking(int fd);

// Whether one of poll()'s `events`, an error or a hang-up came before the deadline.
bool wait_for(int fd, short events, Deadline deadline);

// Writes to a socket, pipe or file. A socket raises no SIGPIPE. Throws Errc::timeout or ::closed.
void write_all(int fd, std::string_view bytes, Deadline deadline);

// Fills `into` from a socket. Throws Errc::timeout or ::closed.
void read_exactly(int fd, std::span<char> into, Deadline deadline);

}  // namespace dpuo
