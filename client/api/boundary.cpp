#include "client/api/boundary.hpp"

#include <array>
#include <cstdio>

namespace dpuo::client {
namespace {

// A plain array: keeping an error must not allocate, nor need a destructor when a thread ends.
thread_local std::array<char, 1024> last_error{};

dpuo_status status_of(Errc code) {
  switch (code) {
    case Errc::invalid:
      return DPUO_ERR_INVALID;
    case Errc::not_found:
    case Errc::unreachable:
    case Errc::busy:
      return DPUO_ERR_UNAVAILABLE;
    case Errc::denied:
      return DPUO_ERR_DENIED;
    case Errc::timeout:
      return DPUO_ERR_TIMEOUT;
    case Errc::closed:
    case Errc::protocol:
      return DPUO_ERR_LOST;
    case Errc::version:
      return DPUO_ERR_VERSION;
    case Errc::limit:
      return DPUO_ERR_LIMIT;
    default:
      return DPUO_ERR_SYSTEM;
  }
}

}  // namespace

dpuo_status report(dpuo_status status, const char* text) noexcept {
  std::snprintf(last_error.data(), last_error.size(), "%s", text);
  return status;
}

dpuo_status report(const Error& error) noexcept {
  return report(status_of(error.code()), error.what());
}

dpuo_status report_current_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return report(error);
  } catch (const std::bad_alloc&) {
    return report(DPUO_ERR_LIMIT, "out of memory");
  } catch (const std::exception& error) {
    return report(DPUO_ERR_SYSTEM, error.what());
  } catch (...) {
    return report(DPUO_ERR_SYSTEM, "a callback threw an exception");
  }
}

}  // namespace dpuo::client

const char* dpuo_last_error() {
  return dpuo::client::last_error.data();
}
