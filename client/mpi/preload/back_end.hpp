#pragma once

#include "client/mpi/abi/loader.hpp"
#include "client/mpi/preload/loaded_object.hpp"

namespace dpuo::mpi {

// Loads the back end for the ABI of `mpi`, which has not started yet. If that cannot be done,
// refuses with the reason and returns null.
StartFunction* load_back_end(const LoadedObject& mpi);

// If `library` is a back end, fills in its references to `mpi`. The linker cannot where the program
// opened the MPI with RTLD_LOCAL, and making that global would change what later libraries bind to.
// Returns false if some memory could not be written.
bool bind_back_end(const LoadedObject& library, const LoadedObject& mpi);

}  // namespace dpuo::mpi
