#pragma once

#include <cstddef>
#include <string_view>
#include <tuple>

#include "client/mpi/report/timed_call.hpp"

// Every hook that communicates is installed inside one of these, which times it when anyone asks.
namespace dpuo::mpi {

// What a function does, as far as timing goes.
enum class Role : uint8_t { untimed, blocks, posts, prepares, starts, waits_for_all, waits, frees };

constexpr Role role_of(std::string_view name) {
  if (name.ends_with("_c")) name.remove_suffix(2);
  if (name == "Wait" || name == "Waitall") return Role::waits_for_all;
  if (name.starts_with("Wait") || name.starts_with("Test")) return Role::waits;
  if (name.starts_with("Start")) return Role::starts;
  if (name == "Request_free") return Role::frees;
  if (name.starts_with("Request_") || name == "Cancel" || name == "Type_free") return Role::untimed;
  if (name.ends_with("_init")) return Role::prepares;
  return name.starts_with("I") && !name.ends_with("probe") ? Role::posts : Role::blocks;
}

// The requests that a call begins with: one, or a count and an array.
inline std::span<MPI_Request> requests_in(MPI_Request* request, auto... /*rest*/) {
  return {request, request != nullptr ? 1U : 0U};
}

inline std::span<MPI_Request> requests_in(int count, MPI_Request* requests, auto... /*rest*/) {
  return {requests, requests != nullptr && count > 0 ? static_cast<size_t>(count) : 0};
}

template <size_t kFunction, Role kRole, auto kHook>
struct Timed;

template <size_t kFunction, Role kRole, class... Args, int (*kHook)(Args...)>
struct Timed<kFunction, kRole, kHook> {
  static constexpr bool kWaits = kRole == Role::waits || kRole == Role::waits_for_all;

  static int call(Args... args) {
    return kRole != Role::untimed && stopwatch.runs() ? timed(args...) : kHook(args...);
  }

  __attribute__((noinline)) static int timed(Args... args) {
    TimedCall call(kFunction);
    if constexpr (kWaits) {
      const std::span<MPI_Request> requests = requests_in(args...);
      std::vector<MPI_Request> before;
      if (observer != nullptr) before.assign(requests.begin(), requests.end());
      const int result = kHook(args...);
      if (call.end()) {
        observer->add_wait(kFunction, call.span, before, requests, kRole == Role::waits_for_all);
      }
      return result;
    } else if constexpr (kRole == Role::frees) {
      const std::span<MPI_Request> requests = requests_in(args...);
      if (observer != nullptr && !requests.empty()) observer->forget(requests.front());
      return kHook(args...);
    } else {
      const int result = kHook(args...);
      if (call.end() && result == MPI_SUCCESS) tell_observer(call, args...);
      return result;
    }
  }

  static void tell_observer(const TimedCall& call, [[maybe_unused]] Args... args) {
    if constexpr (kRole == Role::starts) {
      observer->add_start(kFunction, call.span, requests_in(args...));
    } else if constexpr (kRole == Role::posts || kRole == Role::prepares) {
      observer->add_call(kFunction, call.span, call.traffic,
                         *std::get<sizeof...(Args) - 1>(std::tuple(args...)),
                         kRole == Role::prepares);
    } else {
      observer->add_call(kFunction, call.span, call.traffic, MPI_REQUEST_NULL, false);
    }
  }
};

}  // namespace dpuo::mpi

// Installs a hook, if the MPI has the function.
#define DPUO_HOOK(loader, name, ...) \
  install(loader, #name, host.name,  \
          &Timed<offsetof(Host, name) / sizeof(void*), role_of(#name), &__VA_ARGS__>::call)
