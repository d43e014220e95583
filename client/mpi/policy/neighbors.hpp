#pragma once

#include <vector>

#include "client/mpi/buffers/buffer.hpp"
#include "client/mpi/policy/route.hpp"

namespace dpuo::mpi {

// The peers of a neighbourhood collective's blocks. A peer may be MPI_PROC_NULL, or stand twice.
struct Neighbors {
  explicit Neighbors(MPI_Comm comm);

  bool exist = false;  // the communicator has a topology
  bool on_grid = false;
  bool repeats_a_source = false;
  std::vector<int> sources;
  std::vector<int> destinations;
};

// How the host MPI matches several blocks between the same two ranks. MPIs differ in this, even
// from call to call, and a program expects what its own does. So we try the call on a topology of
// this rank alone, made from `self`.
EdgeOrder edge_order_of_host(MPI_Comm self, Kind kind, Form form, bool on_grid);

}  // namespace dpuo::mpi
