#pragma once

#include <mpi.h>

#include <type_traits>
#include <vector>

#include "client/mpi/abi/functions.hpp"
#include "client/mpi/abi/loader.hpp"

namespace dpuo::mpi {

// The port to the host MPI: its own definitions of the functions that we stand in for. We call
// these through `host`, since their PMPI names lead back to it, and all others by their PMPI names.
struct Host {
#define DPUO_POINTER(name, words) decltype(&PMPI_##name) name;  // NOLINT
  DPUO_MPI_3_FUNCTIONS(DPUO_POINTER)
#undef DPUO_POINTER

  // The library may have these although our mpi.h has not, so they take their types from the hooks.
#define DPUO_POINTER(name, words) void* name;  // NOLINT
  DPUO_MPI_4_FUNCTIONS(DPUO_POINTER)
  DPUO_MPI_4_1_FUNCTIONS(DPUO_POINTER)
#undef DPUO_POINTER
};

// Constant after MPI_Init.
extern Host host;

void find_host_functions(const Loader& loader);

// Calls a member of Host.
template <auto kFunction, class... Args>
int call_host(Args... args) {
  if constexpr (std::is_same_v<decltype(kFunction), void * Host::*>) {
    return reinterpret_cast<int (*)(Args...)>(host.*kFunction)(args...);
  } else {
    return (host.*kFunction)(args...);
  }
}

// Throws an Error with the MPI's text unless `result` is MPI_SUCCESS.
void check(int result, const char* function);

// A duplicate whose errors return. The handlers of the program's communicators are not ours to
// touch, even for a moment: MPICH treats one that was never set unlike one that was set to its
// default.
MPI_Comm duplicate_for_us(MPI_Comm comm);

int rank_in(MPI_Comm comm);
int size_of(MPI_Comm comm);
int class_of(int error);

// A request that the host MPI knows and never completes, to stand for one of ours.
MPI_Request make_handle();
void free_handle(MPI_Request handle);

// Collective. The result is on rank 0 alone.
std::vector<uint64_t> reduce_to_first(const std::vector<uint64_t>& ours, MPI_Op op, MPI_Comm comm);

// The length of the message that a status describes.
int64_t bytes_in(const MPI_Status& status);
// As a Wait call does it: MPI_ERROR stays as it is, and `to` may be MPI_STATUS_IGNORE.
void copy_status(const MPI_Status& from, MPI_Status* to);

// Where mpi.h has declared the function, the hook must have its type.
template <class Function, class Hook>
void install(const Loader& loader, const char* name, Function* function, Hook* hook) {
  static_assert(std::is_void_v<Function> || std::is_convertible_v<Hook*, Function*>);
  if (function != nullptr) loader.install(name, reinterpret_cast<void*>(hook));
}

}  // namespace dpuo::mpi
