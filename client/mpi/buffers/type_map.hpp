#pragma once

#include "client/mpi/buffers/runs.hpp"
#include "client/mpi/host.hpp"

namespace dpuo::mpi {

bool is_predefined(MPI_Datatype type);

// The runs of one element, for types built by contiguous, vector, subarray, resized and duplicate.
// Nothing for others, which are packed.
std::optional<Runs> runs_of(MPI_Datatype type);

}  // namespace dpuo::mpi
