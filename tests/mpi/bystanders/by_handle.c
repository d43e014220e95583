/* Usage: by_handle LIBRARY    Is not linked to its MPI, and looks everything up before MPI_Init. */
#define _GNU_SOURCE
#include <dlfcn.h>

#include "alltoall.h"

#define FIND(name) ((__typeof__(&name))dlsym(mpi, #name))

int main(int argc, char** argv) {
  /* As a program does that first tries which MPI it has. */
  dlclose(dlopen(argv[argc - 1], RTLD_NOW | RTLD_LOCAL));
  void* mpi = dlopen(argv[argc - 1], RTLD_LAZY | RTLD_LOCAL);
  __typeof__(&MPI_Ialltoall) post = FIND(MPI_Ialltoall);
  __typeof__(&MPI_Wait) wait = FIND(PMPI_Wait);
  FIND(MPI_Init)(NULL, NULL);
#ifdef OPEN_MPI
  exchange_with(post, wait, dlsym(mpi, "ompi_mpi_comm_world"), dlsym(mpi, "ompi_mpi_byte"));
#else
  exchange_with(post, wait, MPI_COMM_WORLD, MPI_BYTE);
#endif
  printf("the MPI is %s\n", dlsym(RTLD_DEFAULT, "MPI_Init") == NULL ? "local" : "global");
  return FIND(MPI_Finalize)();
}
