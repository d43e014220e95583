/* Uses the C API after MPI_Finalize, with buffers that are mapped anew at the same address. */
#include <dpu_offload.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { kBlock = 1 << 16, kRanks = 2, kBytes = kBlock * kRanks };

static int allgather(const void* send, void* recv, size_t bytes, void* unused) {
  (void)unused;
  return MPI_Allgather(send, (int)bytes, MPI_BYTE, recv, (int)bytes, MPI_BYTE, MPI_COMM_WORLD);
}

static int exchange(dpuo_context* context, char* send, char value) {
  char* recv = send + kBytes;
  dpuo_request* request = NULL;
  if (mmap(send, (size_t)2 * kBytes, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) {
    return 0;
  }
  memset(send, value, kBytes);
  const int done = dpuo_ialltoall(dpuo_world(context), send, recv, kBlock, &request) == DPUO_OK &&
                   dpuo_wait(request, -1) == DPUO_OK;
  dpuo_request_free(request);
  return done && recv[0] == value && recv[kBytes - 1] == value;
}

int main(void) {
  int rank = 0;
  dpuo_context* context = NULL;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const dpuo_bootstrap bootstrap = {(uint32_t)rank, kRanks, 0, allgather, NULL};
  if (dpuo_init(&bootstrap, &context) != DPUO_OK) return puts(dpuo_last_error()), 1;
  char* buffer = mmap(NULL, (size_t)2 * kBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  int right = exchange(context, buffer, 1);
  MPI_Finalize();
  right += exchange(context, buffer, 2);
  right += exchange(context, buffer, 3);
  printf("%d of 3 right, %s a cache\n", right,
         dpuo_registers_each_post(context) ? "without" : "with");
  dpuo_finalize(context);
  return 0;
}
