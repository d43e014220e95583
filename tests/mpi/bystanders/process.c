/* Looks at its process before, while and after it uses MPI. */
#include "observe.h"
/* After it, for _GNU_SOURCE. */
#include "alltoall.h"

int MPI_Bcast_c(void*, MPI_Count, MPI_Datatype, int, MPI_Comm) __attribute__((weak));

int main(void) {
  signal(SIGHUP, own_handler);
  signal(SIGFPE, own_handler);
  print_process();
  MPI_Init(NULL, NULL);
  int number = 0;
  if (MPI_Bcast_c != NULL) MPI_Bcast_c(&number, 1, MPI_INT, 0, MPI_COMM_WORLD);
  EXCHANGE();
  print_process();
  MPI_Finalize();
  print_signals();
  return 0;
}
