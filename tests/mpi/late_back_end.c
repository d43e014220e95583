/* Preloaded into one rank: it stops at the back end's first MPI call, before the roll call. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <signal.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the MPIs differ */
__attribute__((visibility("default"))) int PMPI_Comm_rank(MPI_Comm comm, int* rank) {
  static __typeof__(&PMPI_Comm_rank) real;
  if (real == NULL) {
    raise(SIGSTOP);
    *(void**)&real = dlsym(RTLD_NEXT, "PMPI_Comm_rank");
  }
  return real(comm, rank);
}
