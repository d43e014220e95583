#pragma once

#include <optional>

#include "client/mpi/core/host.hpp"
#include "common/operation/operation.hpp"

namespace dpuo::mpi {

// Nothing for a user-defined operation, MPI_MINLOC and MPI_MAXLOC.
std::optional<ReduceOp> to_operation(MPI_Op op);

// Nothing if the DPU lacks the type, or the standard does not define `op` on it.
std::optional<Element> to_element(MPI_Datatype type, MPI_Op op);

}  // namespace dpuo::mpi
