/* A program whose ranks never wait for each other. */
#include <mpi.h>
#include <stdio.h>

int main(void) {
  MPI_Init(NULL, NULL);
  puts("ran");
  return MPI_Finalize();
}
