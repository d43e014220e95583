#pragma once

#include "client/mpi/preload/libc.hpp"

namespace dpuo::mpi {

// The definition of `symbol` that the program would get without us, also where it is in a library
// that was opened with RTLD_LOCAL. Null if there is none.
void* find_next(const char* symbol);

// The file that holds `address`; empty if there is none.
const char* file_of(const void* address);

}  // namespace dpuo::mpi
