/* Mixes linked calls with calls through the MPI's own handle, each rank in another way. */
#define _GNU_SOURCE
#include <dlfcn.h>

#include "alltoall.h"

/* The linker fills this in before any constructor runs. */
static __typeof__(&MPI_Wait) volatile linked_wait = MPI_Wait;

int main(void) {
  Dl_info home;
  dladdr(dlsym(RTLD_DEFAULT, "PMPI_Init"), &home);
  printf("%s is in %s\n", home.dli_sname, home.dli_fname);
  void* mpi = dlopen(home.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  int rank = 0;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    exchange_with(MPI_Ialltoall, dlsym(mpi, "MPI_Wait"), MPI_COMM_WORLD, MPI_BYTE);
  } else {
    exchange_with(dlsym(mpi, "PMPI_Ialltoall"), linked_wait, MPI_COMM_WORLD, MPI_BYTE);
  }
  return MPI_Finalize();
}
