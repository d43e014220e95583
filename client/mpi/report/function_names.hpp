#pragma once

#include <optional>
#include <string>
#include <utility>

#include "client/policy/route.hpp"

namespace dpuo::mpi {

// "MPI_Ialltoall", or "MPI_Send_init".
std::string function_name(Kind kind, policy::Form form);

// The kind and form under which the routes of a function's calls are counted. MPI_Issend counts as
// a non-blocking send, and MPI_Sendrecv as a blocking one. Nothing if it is never offloaded.
std::optional<std::pair<Kind, policy::Form>> kind_of_function(std::string_view name);

}  // namespace dpuo::mpi
