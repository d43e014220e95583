/* Preloaded into one rank of MPICH: in the middle of MPI_Init it does what PMI_Abort does. */
#include <stdio.h>
#include <stdlib.h>

__attribute__((visibility("default"))) void ucp_worker_create(void) {
  const char* socket = getenv("PMI_FD");
  if (socket != NULL) dprintf((int)strtol(socket, NULL, 10), "cmd=abort exitcode=1\n");
  exit(1);
}
