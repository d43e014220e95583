#pragma once

#include <dlfcn.h>
#include <mpi.h>

namespace dpuo::bench {

// Each run measures both, so that they see the same machine.
enum class Mode { host, offload };

// The interposer counts the messages of each tag, so those that bypass it have their own.
inline int tag_of(Mode mode) {
  return mode == Mode::host ? 101 : 102;
}

// The MPI library's own definition of a function, which bypasses the interposer.
inline void* find_in_mpi(const char* name) {
  auto* find = reinterpret_cast<void* (*)(const char*)>(dlsym(RTLD_DEFAULT, "dpuo_find_in_mpi"));
  void* own = find == nullptr ? nullptr : find(name);
  return own != nullptr ? own : dlsym(RTLD_DEFAULT, name);
}

inline bool has_interposer() {
  return find_in_mpi("PMPI_Ialltoall") != dlsym(RTLD_DEFAULT, "PMPI_Ialltoall");
}

template <auto kFunction>
auto function_for(Mode mode, const char* name) {
  static const auto own = reinterpret_cast<decltype(kFunction)>(find_in_mpi(name));
  return mode == Mode::host ? own : kFunction;
}

}  // namespace dpuo::bench

#define DPUO_MPI(mode, function) ::dpuo::bench::function_for<&function>(mode, #function)
