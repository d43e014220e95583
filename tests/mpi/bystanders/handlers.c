/* Makes errors in calls that have no communicator, and in one that is hooked. */
#include "alltoall.h"

static int calls;

static void count(MPI_Comm* comm, int* code, ...) {
  (void)comm;
  (void)code;
  ++calls;
}

static void make_errors(const char* handler) {
  int sizes[2] = {3, 0};
  int first = 0;
  int second = 0;
  MPI_Error_class(MPI_Dims_create(8, 2, sizes), &first);
  MPI_Error_class(MPI_Bcast(sizes, 1, MPI_INT, 99, MPI_COMM_WORLD), &second);
  printf("%s: classes %d and %d, %d calls\n", handler, first, second, calls);
}

int main(void) {
  MPI_Init(NULL, NULL);
  EXCHANGE();
  MPI_Errhandler own;
  MPI_Comm_create_errhandler(count, &own);
#ifdef OPEN_MPI /* MPICH asks MPI_COMM_WORLD for as long as MPI_COMM_SELF never had a handler. */
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
#endif
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  make_errors("return");
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, own);
  make_errors("own");
  MPI_Errhandler_free(&own);
  return MPI_Finalize();
}
