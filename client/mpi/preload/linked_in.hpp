#pragma once

namespace dpuo::mpi {

// Whether the program's own file holds an MPI. A stripped program does not tell.
bool has_mpi_linked_in();

}  // namespace dpuo::mpi
