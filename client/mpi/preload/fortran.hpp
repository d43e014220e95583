#pragma once

#include "client/mpi/abi/loader.hpp"
#include "client/mpi/preload/loaded_object.hpp"

namespace dpuo::mpi {

// Does nothing unless `library` holds Open MPI's Fortran bindings. Returns false if it fails.
bool wrap_fortran_bindings(const LoadedObject& library);

// See Loader::fortran_request.
FortranRequest* fortran_request();

}  // namespace dpuo::mpi
