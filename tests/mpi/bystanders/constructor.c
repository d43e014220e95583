/* A module for open_local that starts MPI while it is still being loaded. */
#include "alltoall.h"

__attribute__((constructor)) static void start(void) {
  MPI_Init(NULL, NULL);
}

int main(void) {
  EXCHANGE();
  return MPI_Finalize();
}
