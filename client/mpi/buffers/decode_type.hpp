#pragma once

#include "client/mpi/buffers/type_map.hpp"
#include "client/mpi/core/host.hpp"

namespace dpuo::mpi {

// How a datatype was made: by which constructor, and with how many arguments of each sort.
struct Recipe {
  explicit Recipe(MPI_Datatype type);

  [[nodiscard]] bool is_predefined() const;
  [[nodiscard]] MPI_Count numbers() const { return integers + addresses + large_counts; }

  MPI_Count integers = 0;
  MPI_Count addresses = 0;
  MPI_Count large_counts = 0;
  MPI_Count types = 0;
  int combiner = MPI_COMBINER_NAMED;
};

// Those of all its constructors. It stops once there are more than `most`.
MPI_Count count_numbers(MPI_Datatype type, MPI_Count most);

TypeMap::Ptr decode(MPI_Datatype type);

}  // namespace dpuo::mpi
