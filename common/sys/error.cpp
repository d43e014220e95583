#include "common/sys/error.hpp"

#include <system_error>

namespace dpuo {

std::string errno_text(int number) {
  std::string text = std::generic_category().message(number);
  if (text.size() > 1 && text[0] >= 'A' && text[0] <= 'Z' && text[1] >= 'a') text[0] += 'a' - 'A';
  return text;
}

Errc errno_code(int number) {
  switch (number) {
    case ENOENT:
      return Errc::not_found;
    case EACCES:
    case EPERM:
      return Errc::denied;
    case ECONNREFUSED:
    case EHOSTUNREACH:
    case ENETUNREACH:
      return Errc::unreachable;
    case ETIMEDOUT:
      return Errc::timeout;
    case ECONNRESET:
    case EPIPE:
      return Errc::closed;
    case EADDRINUSE:
      return Errc::busy;
    default:
      return Errc::system;
  }
}

}  // namespace dpuo
