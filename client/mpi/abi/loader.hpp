#pragma once

#include "client/mpi/abi/announcement.hpp"

// What the preloaded library gives to the back end that it loads. The two ship together.
namespace dpuo::mpi {

struct FortranRequest {
  bool filled = false;
  int handle = 0;
};

struct Loader {
  // The definition that comes after ours, or null. Takes a full name, such as "PMPI_Wait".
  void* (*find)(const char* symbol);
  // Sends a function's calls to `hook`. Takes a name without its prefix, such as "Wait".
  void (*install)(const char* name, void* hook);
  // Not null inside a Fortran binding that must not see a request of ours. The program gets the
  // handle that is left here.
  FortranRequest* (*fortran_request)();
  Announcement announcement;
};

// The back end's exports. Raise their number with kInterposerVersion: a process that starts before
// an upgrade loads its back end after it, and has no gates for that one's new hooks.

// This one comes first, and returns null or why it cannot offload.
inline constexpr const char* kPrepareSymbol = "dpuo_mpi_prepare_v3";
using PrepareFunction = const char*();

// Collective over MPI_COMM_WORLD, right after the MPI's own start.
inline constexpr const char* kStartSymbol = "dpuo_mpi_start_v3";
using StartFunction = void(const Loader*);

}  // namespace dpuo::mpi
