#pragma once

#include <cerrno>
#include <cstdint>
#include <stdexcept>
#include <string>

#include "common/text/format.hpp"

namespace dpuo {

// The values travel in messages: append only.
enum class Errc : uint8_t {
  invalid,      // bad input
  not_found,    // no such file, host or job
  denied,       // wrong key or user, or against policy
  unreachable,  // cannot connect
  timeout,
  closed,    // the peer went away
  protocol,  // the peer sent something malformed
  version,   // the peer is of a release that we cannot work with
  limit,     // a stated size was passed
  busy,      // a port or another resource is taken
  system,    // any other failure of the operating system or a library
};

// Our one exception. The text has no "dpu-offload: " in front; whoever prints it adds that.
class Error : public std::runtime_error {
 public:
  Error(Errc code, const std::string& message) : std::runtime_error(message), code_(code) {}
  [[nodiscard]] Errc code() const { return code_; }

 private:
  Errc code_;
};

// strerror's text, starting in lower case.
std::string errno_text(int number);
Errc errno_code(int number);

template <class... Args>
[[noreturn]] void fail(Errc code, fmt::format_string<const Args&...> format, const Args&... args) {
  throw Error(code, sformat(format, args...));
}

// Throws the formatted text followed by ": " and errno's.
template <class... Args>
[[noreturn]] void fail_errno(fmt::format_string<const Args&...> format, const Args&... args) {
  const int number = errno;
  throw Error(errno_code(number), sformat(format, args...) + ": " + errno_text(number));
}

}  // namespace dpuo
