/* One collective that is large enough to offload. Prints whether its data was right. */
#pragma once
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { kBlock = 128 << 10, kRanks = 2 };

static inline void exchange_with(__typeof__(&MPI_Ialltoall) post, __typeof__(&MPI_Wait) wait,
                                 MPI_Comm comm, MPI_Datatype byte) {
  static char send[kRanks * kBlock];
  static char recv[kRanks * kBlock];
  memset(send, 42, sizeof send);
  memset(recv, 0, sizeof recv);
  MPI_Request request;
  post(send, kBlock, byte, recv, kBlock, byte, comm, &request);
  wait(&request, MPI_STATUS_IGNORE);
  puts(memcmp(send, recv, sizeof send) == 0 ? "exchanged" : "wrong data");
}

#define EXCHANGE() exchange_with(MPI_Ialltoall, MPI_Wait, MPI_COMM_WORLD, MPI_BYTE)
