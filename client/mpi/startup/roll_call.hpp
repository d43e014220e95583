#pragma once

#include <optional>
#include <string>

#include "client/mpi/abi/loader.hpp"

// A rank on a node without the plugin goes straight from MPI_Init to the program. Any collective of
// ours would hang, or match one of the program's, so first we find out whether all ranks have us.
namespace dpuo::mpi {

struct Absence {
  std::string message;
  bool ours_to_tell;  // true on one rank
};

// Nothing if every rank is here. Where that cannot be found out, a job that has `required` offload
// goes on as if they were.
std::optional<Absence> call_the_roll(const Loader& loader, bool required);

}  // namespace dpuo::mpi
