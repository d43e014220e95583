#pragma once

#include <vector>

#include "client/mpi/core/host.hpp"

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

}  // namespace dpuo::mpi
