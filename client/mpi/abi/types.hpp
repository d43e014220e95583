#pragma once

#include <cstddef>
#include <cstdint>

// The types of the ABI that DPUO_ABI_OPENMPI, DPUO_ABI_MPICH or DPUO_ABI_STANDARD names.
// DPUO_FOR_ABI picks that ABI's column.
namespace dpuo::mpi::abi {

#if defined(DPUO_ABI_OPENMPI)
#define DPUO_FOR_ABI(open_mpi, mpich, standard) open_mpi
using Count = long long;

struct Status {
  int MPI_SOURCE, MPI_TAG, MPI_ERROR;
  int cancelled;
  size_t bytes;
};
#elif defined(DPUO_ABI_MPICH)
#define DPUO_FOR_ABI(open_mpi, mpich, standard) mpich
using Count = long long;

struct Status {
  int bytes_and_cancelled[2];
  int MPI_SOURCE, MPI_TAG, MPI_ERROR;
};
#elif defined(DPUO_ABI_STANDARD)
#define DPUO_FOR_ABI(open_mpi, mpich, standard) standard
using Count = int64_t;

struct Status {
  int MPI_SOURCE, MPI_TAG, MPI_ERROR;
  int internal[5];
};
#endif

template <class Object>
using Handle = DPUO_FOR_ABI(Object*, int, Object*);

}  // namespace dpuo::mpi::abi
