#pragma once

#include <dpu_offload.h>

#include "common/sys/error.hpp"

// Where exceptions become the C API's statuses.
namespace dpuo::client {

// Sets this thread's last error, and returns the status for it.
dpuo_status report(dpuo_status status, const char* text) noexcept;
dpuo_status report(const Error& error) noexcept;
dpuo_status report_current_exception() noexcept;

template <class Body>
dpuo_status guarded(Body body) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return DPUO_OK;
    } else {
      return body();
    }
  } catch (...) {
    return report_current_exception();
  }
}

template <class T>
T& required(T* argument, const char* name) {
  if (argument == nullptr) fail(Errc::invalid, "the argument `{}` is NULL", name);
  return *argument;
}

}  // namespace dpuo::client
