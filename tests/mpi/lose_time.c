/* Two ranks that lose time at known places. It is built with debug information.

   With the argument "stall" it never ends: rank 0 sits in MPI_Recv, and rank 1 outside the MPI.
   With "standard" its messages could be offloaded; they are otherwise synchronous. */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

enum { kBytes = 1 << 20 };
static char out[kBytes], in[2 * kBytes];
static int rank;

static void exchange_halos(int is_standard) {
  MPI_Request requests[2];
  MPI_Status statuses[2];
  if (rank == 1) usleep(400000);
  MPI_Irecv(in, kBytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, &requests[0]);
  if (is_standard) {
    MPI_Isend(out, kBytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, &requests[1]);
  } else {
    MPI_Issend(out, kBytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, &requests[1]);
  }
  usleep(200000);
  MPI_Waitall(2, requests, statuses);
}

static void share_results(void) {
  const int counts[2] = {kBytes, kBytes};
  const int places[2] = {0, kBytes};
  if (rank == 1) usleep(200000);
  MPI_Allgatherv(out, kBytes, MPI_BYTE, in, counts, places, MPI_BYTE, MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  exchange_halos(argc > 1 && strcmp(argv[1], "standard") == 0);
  share_results();
  if (argc > 1 && strcmp(argv[1], "stall") == 0) {
    if (rank == 0) MPI_Recv(in, 1, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    sleep(600);
  }
  return MPI_Finalize();
}
