// Usage: two_sides [die RANK | stay]
//
// Each rank exchanges a message with its opposite, all sum a vector, and each writes to and reads
// from its opposite's window. Then it prints where it runs. With `die`, that rank exits with 7
// while the others wait for it. With `stay`, all wait for ever.
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { kCount = 50000 };
static double mine[kCount];
static double theirs[kCount];

static void fill(int rank) {
  for (int i = 0; i < kCount; ++i) mine[i] = rank + i * 0.5;
}

static void expect(const char* what, const double* values, double first, double step) {
  for (int i = 0; i < kCount; ++i) {
    if (values[i] == first + i * step) continue;
    printf("%s is wrong at %d\n", what, i);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
}

static void use_window(int rank, int opposite) {
  double* exposed = NULL;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_allocate(sizeof mine, sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &window);
  MPI_Win_fence(0, window);
  MPI_Put(mine, kCount, MPI_DOUBLE, opposite, 0, kCount, MPI_DOUBLE, window);
  MPI_Win_fence(0, window);
  expect("the put", exposed, opposite, 0.5);
  MPI_Get(theirs, kCount, MPI_DOUBLE, opposite, 0, kCount, MPI_DOUBLE, window);
  MPI_Win_fence(0, window);
  expect("the get", theirs, rank, 0.5);
  MPI_Win_free(&window);
}

static const char* variable(const char* name) {
  const char* value = getenv(name);
  return value != NULL ? value : "unset";
}

static void print_place(int rank, int size) {
  struct utsname system;
  uname(&system);
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  int first = 0;
  while (!CPU_ISSET(first, &cpus)) ++first;
  printf("rank %d of %d: %s %s %s, %s, %d cpus from %d\n", rank, size, system.nodename,
         variable("DPU_OFFLOAD_SIDE"), variable("DPU_OFFLOAD_INDEX"), system.machine,
         CPU_COUNT(&cpus), first);
  fflush(stdout);
}

// Open MPI 5 aborts a rank that finds a socket closed, and mpirun may take that status for the
// world's. So the others first leave MPI, as their last call, a small send, waits for nothing.
static void die_alone(int victim, int rank, int size) {
  if (rank != victim) {
    MPI_Send(NULL, 0, MPI_BYTE, victim, 1, MPI_COMM_WORLD);
    return;
  }
  for (int others = 1; others < size; ++others) {
    MPI_Recv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  exit(7);
}

int main(int argc, char** argv) {
  int rank = 0;
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int opposite = size - 1 - rank;
  fill(rank);
  MPI_Sendrecv(mine, kCount, MPI_DOUBLE, opposite, 0, theirs, kCount, MPI_DOUBLE, opposite, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  expect("the message", theirs, opposite, 0.5);
  MPI_Allreduce(mine, theirs, kCount, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  expect("the sum", theirs, size * (size - 1) / 2.0, size * 0.5);
  use_window(rank, opposite);
  print_place(rank, size);

  MPI_Barrier(MPI_COMM_WORLD);
  if (argc > 2) die_alone((int)strtol(argv[2], NULL, 10), rank, size);
  while (argc > 1) pause();
  MPI_Finalize();
  return 0;
}
