// Its error handler throws, as C++ programs' often do. The exception must pass through our hooks.
#include <mpi.h>

#include <cstdio>
#include <stdexcept>

#include "alltoall.h"

namespace {

void throw_error(MPI_Comm* /*comm*/, int* /*code*/, ...) {
  throw std::runtime_error("thrown");
}

void attempt(const char* name, void (*call)()) {
  try {
    call();
    std::printf("%s: returned\n", name);
  } catch (const std::runtime_error& error) {
    std::printf("%s: %s\n", name, error.what());
  }
}

MPI_Request truncated_receive() {
  static int numbers[3];
  MPI_Request request = MPI_REQUEST_NULL;
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Irecv(numbers, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request);
  MPI_Send(numbers + 1, 2, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
  return request;
}

}  // namespace

int main() {
  MPI_Init(nullptr, nullptr);
  EXCHANGE();
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(throw_error, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  static char bytes[kBlock];
  attempt("bcast", [] { MPI_Bcast(bytes, kBlock, MPI_BYTE, 99, MPI_COMM_WORLD); });
  attempt("send", [] { MPI_Send(bytes, kBlock, MPI_BYTE, 99, 0, MPI_COMM_WORLD); });
  attempt("receive",
          [] { MPI_Recv(bytes, kBlock, MPI_BYTE, 99, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); });
  attempt("split", [] { MPI_Comm_split(MPI_COMM_WORLD, 0, 0, nullptr); });
  attempt("wait", [] {
    MPI_Request request = truncated_receive();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  });
  attempt("waitall", [] {
    MPI_Request request = truncated_receive();
    MPI_Status status;
    MPI_Waitall(1, &request, &status);
  });
  MPI_Errhandler_free(&handler);
  return MPI_Finalize();
}
