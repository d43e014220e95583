#include "launcher/transport/stream.hpp"

#include <sys/socket.h>

#include "common/sys/error.hpp"

namespace dpuo::launcher {
namespace {

size_t count_of(ssize_t result) {
  if (result >= 0) return static_cast<size_t>(result);
  if (errno == EAGAIN || errno == EINTR) return 0;
  throw Error(Errc::closed, errno_text(errno));
}

}  // namespace

size_t Stream::read(std::span<char> into) {
  const ssize_t got = recv(fd(), into.data(), into.size(), MSG_DONTWAIT);
  if (got == 0) fail(Errc::closed, "the connection was closed");
  return count_of(got);
}

size_t Stream::write(std::string_view bytes) {
  return count_of(send(fd(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL));
}

}  // namespace dpuo::launcher
