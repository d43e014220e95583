#pragma once

#include "client/mpi/preload/loaded_object.hpp"

namespace dpuo::mpi {

// Takes over a library that is an MPI, or a part of one. It may be called twice for one library.
void look_at(const LoadedObject& library);

// Once, after the libraries that the program is linked to.
void look_at_program();

// The MPI that has a back end, and so stays loaded; else null.
const LoadedObject* served_mpi();

}  // namespace dpuo::mpi
