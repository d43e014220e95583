/* A library that ends MPI in its destructor, under the dynamic linker's lock if it is unloaded. */
#include <mpi.h>
#include <unistd.h>

__attribute__((visibility("default"))) void begin(void) {
  MPI_Init(NULL, NULL);
}

/* Rank 0 loses time at a new call site, and then waits for longer than a report stays fresh. */
__attribute__((destructor)) static void end(void) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank != 0) usleep(100000);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank != 0) sleep(3);
  MPI_Finalize();
}
