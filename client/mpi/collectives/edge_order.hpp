#pragma once

#include "client/mpi/buffers/buffer.hpp"
#include "client/mpi/core/runtime.hpp"

// How the host MPI matches several blocks between the same two ranks. MPIs differ in this, even
// from call to call, and a program expects what its own does.
namespace dpuo::mpi {

// Tries the calls on topologies of this rank alone. Making those may wait, so this is for the
// program's own making of a topology that repeats a neighbour.
void learn_edge_orders(MPI_Comm self);

EdgeOrder edge_order_of_host(Kind kind, Form form, bool on_grid);

}  // namespace dpuo::mpi
