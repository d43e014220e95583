/* Calls UCC directly, with MPI as its out-of-band channel, and checks every element.
 *
 *   program all        each collective, large and small, on all ranks and on two subteams
 *   program no_calls S an alltoallv, and S seconds for it to arrive while no rank makes a call
 *   program pytorch    the calls of PyTorch's back end on CPU tensors
 *   program abandoned  an allreduce with a time-out, which only the first rank posts
 *   program forever    allreduces until one fails
 */
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucc/api/ucc.h>
#include <unistd.h>

enum { kLarge = 16384, kSmall = 8, kMaxRanks = 8, kRoom = kLarge * kMaxRanks };

static ucc_context_h context;
static ucc_team_h team;
static int rank, size;
static int64_t in[kRoom], out[kRoom];

#define REQUIRE(condition)                                       \
  do {                                                           \
    if (condition) break;                                        \
    printf("line %d: %s does not hold\n", __LINE__, #condition); \
    fflush(stdout);                                              \
    MPI_Abort(MPI_COMM_WORLD, 3);                                \
  } while (0)

static ucc_status_t oob_allgather(void* send, void* recv, size_t bytes, void* comm,
                                  void** request) {
  *request = malloc(sizeof(MPI_Request));
  MPI_Iallgather(send, bytes, MPI_BYTE, recv, bytes, MPI_BYTE, *(MPI_Comm*)comm, *request);
  return UCC_OK;
}

static ucc_status_t oob_test(void* request) {
  int done = 0;
  MPI_Test(request, &done, MPI_STATUS_IGNORE);
  return done ? UCC_OK : UCC_INPROGRESS;
}

static ucc_status_t oob_free(void* request) {
  free(request);
  return UCC_OK;
}

static ucc_oob_coll_t oob_of(MPI_Comm* comm) {
  MPI_Comm_rank(*comm, &rank);
  MPI_Comm_size(*comm, &size);
  return (ucc_oob_coll_t){oob_allgather, oob_test, oob_free, comm, size, rank};
}

static void enter_team(MPI_Comm* comm) {
  ucc_team_params_t params = {.mask = UCC_TEAM_PARAM_FIELD_OOB, .oob = oob_of(comm)};
  REQUIRE(ucc_team_create_post(&context, 1, &params, &team) == UCC_OK);
  ucc_status_t status;
  while ((status = ucc_team_create_test(team)) == UCC_INPROGRESS) ucc_context_progress(context);
  REQUIRE(status == UCC_OK);
}

static void leave_team(void) {
  while (ucc_team_destroy(team) == UCC_INPROGRESS) continue;
}

static int64_t value(int from, int index) {
  return (int64_t)from * 1000003 + index;
}

static void fill(void) {
  for (int i = 0; i < kRoom; ++i) in[i] = value(rank, i);
  memset(out, 0xff, sizeof out);
}

static ucc_coll_args_t args_of(ucc_coll_type_t type, int in_count, int out_count) {
  fill();
  return (ucc_coll_args_t){.mask = UCC_COLL_ARGS_FIELD_FLAGS,
                           .coll_type = type,
                           .src.info = {in, in_count, UCC_DT_INT64, UCC_MEMORY_TYPE_HOST},
                           .dst.info = {out, out_count, UCC_DT_INT64, UCC_MEMORY_TYPE_HOST},
                           .op = UCC_OP_SUM,
                           .root = size - 1};
}

static ucc_coll_req_h start(ucc_coll_args_t args) {
  ucc_coll_req_h request;
  REQUIRE(ucc_collective_init(&args, &request, team) == UCC_OK);
  REQUIRE(ucc_collective_post(request) == UCC_OK);
  return request;
}

static ucc_status_t await(ucc_coll_req_h request) {
  while (ucc_collective_test(request) == UCC_INPROGRESS) {
    ucc_context_progress(context);
    usleep(50); /* ranks share cores */
  }
  return ucc_collective_test(request);
}

static void run(ucc_coll_args_t args) {
  ucc_coll_req_h request = start(args);
  REQUIRE(await(request) == UCC_OK);
  REQUIRE(ucc_collective_finalize(request) == UCC_OK);
}

static int64_t sum_at(int index) {
  return value(size * (size - 1) / 2, size * index);
}

/* Eleven calls if they are large, else ten. */
static void even_collectives(int n) {
  const int root = size - 1;
  run(args_of(UCC_COLL_TYPE_ALLTOALL, n * size, n * size));
  for (int i = 0; i < n * size; ++i) REQUIRE(out[i] == value(i / n, rank * n + i % n));
  run(args_of(UCC_COLL_TYPE_ALLGATHER, n, n * size));
  for (int i = 0; i < n * size; ++i) REQUIRE(out[i] == value(i / n, i % n));
  run(args_of(UCC_COLL_TYPE_BCAST, n, 0));
  for (int i = 0; i < n; ++i) REQUIRE(in[i] == value(root, i));
  run(args_of(UCC_COLL_TYPE_GATHER, n, n * size));
  for (int i = 0; rank == root && i < n * size; ++i) REQUIRE(out[i] == value(i / n, i % n));
  run(args_of(UCC_COLL_TYPE_ALLREDUCE, n, n));
  for (int i = 0; i < n; ++i) REQUIRE(out[i] == sum_at(i));
  run(args_of(UCC_COLL_TYPE_REDUCE, n, n));
  for (int i = 0; rank == root && i < n; ++i) REQUIRE(out[i] == sum_at(i));
  run(args_of(UCC_COLL_TYPE_REDUCE_SCATTER, n * size, n));
  for (int i = 0; i < n; ++i) REQUIRE(out[i] == sum_at(rank * n + i));

  ucc_coll_args_t args = args_of(UCC_COLL_TYPE_ALLREDUCE, 0, n);
  args.flags = UCC_COLL_ARGS_FLAG_IN_PLACE;
  args.dst.info.buffer = in;
  args.op = UCC_OP_MAX;
  run(args);
  for (int i = 0; i < n; ++i) REQUIRE(in[i] == value(root, i));

  args = args_of(UCC_COLL_TYPE_ALLGATHER, 0, n * size);
  args.flags = UCC_COLL_ARGS_FLAG_IN_PLACE;
  memcpy(out + rank * n, in, n * sizeof *in);
  run(args);
  for (int i = 0; i < n * size; ++i) REQUIRE(out[i] == value(i / n, i % n));

  uint32_t counts[kMaxRanks], places[kMaxRanks];
  for (int i = 0; i < size; ++i) counts[i] = n - i, places[i] = i * n;
  args = args_of(UCC_COLL_TYPE_ALLGATHERV, n - rank, 0);
  args.dst.info_v = (ucc_coll_buffer_info_v_t){out, (ucc_count_t*)counts, (ucc_aint_t*)places,
                                               UCC_DT_INT64, UCC_MEMORY_TYPE_HOST};
  run(args);
  for (int i = 0; i < n * size; ++i) {
    REQUIRE(out[i] == (i % n < n - i / n ? value(i / n, i % n) : -1));
  }

  if (n == kSmall) return; /* UCC's own transports may have no scatter */
  run(args_of(UCC_COLL_TYPE_SCATTER, n * size, n));
  for (int i = 0; i < n; ++i) REQUIRE(out[i] == value(root, rank * n + i));
}

/* Only the blocks between the first rank and the last are large. */
static int block_between(int a, int b) {
  return a != b && a + b == size - 1 && a * b == 0 ? kLarge : kSmall;
}

static ucc_coll_args_t alltoallv_args(void) {
  static uint32_t counts[kMaxRanks], places[kMaxRanks];
  for (int i = 0; i < size; ++i) counts[i] = block_between(rank, i), places[i] = i * kLarge;
  ucc_coll_args_t args = args_of(UCC_COLL_TYPE_ALLTOALLV, 0, 0);
  args.src.info_v = (ucc_coll_buffer_info_v_t){in, (ucc_count_t*)counts, (ucc_aint_t*)places,
                                               UCC_DT_INT64, UCC_MEMORY_TYPE_HOST};
  args.dst.info_v = args.src.info_v;
  args.dst.info_v.buffer = out;
  return args;
}

static int has_block(int from) {
  const volatile int64_t* block = out + from * kLarge;
  for (int i = 0; i < kLarge; ++i) {
    if (block[i] != (i < block_between(rank, from) ? value(from, rank * kLarge + i) : -1)) return 0;
  }
  return 1;
}

static void count_call(void* calls, ucc_status_t status) {
  if (status == UCC_OK) ++*(int*)calls;
}

static void persistent_alltoallv(void) {
  int calls = 0;
  ucc_coll_args_t args = alltoallv_args();
  args.mask |= UCC_COLL_ARGS_FIELD_CB;
  args.flags = UCC_COLL_ARGS_FLAG_PERSISTENT;
  args.cb = (ucc_coll_callback_t){count_call, &calls};
  ucc_coll_req_h request;
  REQUIRE(ucc_collective_init(&args, &request, team) == UCC_OK);
  for (int round = 1; round <= 3; ++round) {
    fill();
    REQUIRE(ucc_collective_post(request) == UCC_OK);
    REQUIRE(await(request) == UCC_OK);
    REQUIRE(calls == round);
    for (int from = 0; from < size; ++from) REQUIRE(has_block(from));
  }
  REQUIRE(ucc_collective_finalize(request) == UCC_OK);
}

static void all_collectives(void) {
  even_collectives(kLarge);
  even_collectives(kSmall);
  persistent_alltoallv();
  run(args_of(UCC_COLL_TYPE_BARRIER, 0, 0));
}

static void no_calls(int seconds) {
  ucc_coll_req_h request = start(alltoallv_args());
  for (int naps = 0; naps < seconds * 100 && !has_block(size - 1 - rank); ++naps) usleep(10000);
  printf("rank %d: %s\n", rank, has_block(size - 1 - rank) ? "arrived" : "waits for a call");
  REQUIRE(await(request) == UCC_OK);
  ucc_collective_finalize(request);
}

static ucc_coll_args_t with_timeout(ucc_coll_args_t args, double seconds) {
  args.flags |= UCC_COLL_ARGS_FLAG_TIMEOUT;
  args.timeout = seconds;
  return args;
}

/* PyTorch posts in the caller's thread, and drives UCC from another. */
static void* await_in_thread(void* request) {
  REQUIRE(await(request) == UCC_OK);
  return NULL;
}

static void run_as_pytorch(ucc_coll_args_t args) {
  ucc_coll_req_h request = start(with_timeout(args, 1800));
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, await_in_thread, request) == 0);
  pthread_join(thread, NULL);
  REQUIRE(ucc_collective_finalize(request) == UCC_OK);
}

/* A list of tensors, in falling order and with holes between them. */
struct Tensors {
  int64_t* of[kMaxRanks];
  uint64_t bytes[kMaxRanks];
};

static ucc_coll_buffer_info_v_t make_tensors(struct Tensors* list) {
  const size_t apart = (size_t)1 << 36;
  char* room =
      mmap(NULL, size * apart, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  REQUIRE(room != MAP_FAILED);
  for (int i = 0; i < size; ++i) {
    list->of[i] = (int64_t*)(room + (size - 1 - i) * apart);
    list->bytes[i] = kLarge * sizeof(int64_t);
    REQUIRE(mprotect(list->of[i], list->bytes[i], PROT_READ | PROT_WRITE) == 0);
  }
  return (ucc_coll_buffer_info_v_t){NULL, list->bytes, (ucc_aint_t*)list->of, UCC_DT_UINT8,
                                    UCC_MEMORY_TYPE_HOST};
}

/* Five calls. */
static void pytorch(void) {
  const uint64_t wide = UCC_COLL_ARGS_FLAG_COUNT_64BIT | UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT;
  ucc_coll_args_t args = args_of(UCC_COLL_TYPE_ALLREDUCE, kLarge, kLarge);
  args.flags = UCC_COLL_ARGS_FLAG_IN_PLACE;
  args.src.info.buffer = NULL;
  args.dst.info.buffer = in;
  run_as_pytorch(args);
  for (int i = 0; i < kLarge; ++i) REQUIRE(in[i] == sum_at(i));

  run_as_pytorch(args_of(UCC_COLL_TYPE_BCAST, kLarge, 0));
  for (int i = 0; i < kLarge; ++i) REQUIRE(in[i] == value(size - 1, i));

  struct Tensors inputs, outputs;
  args = args_of(UCC_COLL_TYPE_ALLGATHERV, 0, 0);
  args.flags = wide;
  args.src.info =
      (ucc_coll_buffer_info_t){in, kLarge * sizeof *in, UCC_DT_UINT8, UCC_MEMORY_TYPE_HOST};
  args.dst.info_v = make_tensors(&outputs);
  run_as_pytorch(args);
  for (int i = 0; i < kLarge * size; ++i)
    REQUIRE(outputs.of[i / kLarge][i % kLarge] == value(i / kLarge, i % kLarge));

  args.flags |= UCC_COLL_ARGS_FLAG_IN_PLACE;
  for (int i = 0; i < kLarge; ++i) outputs.of[rank][i] = -value(rank, i);
  run_as_pytorch(args);
  for (int i = 0; i < kLarge * size; ++i)
    REQUIRE(outputs.of[i / kLarge][i % kLarge] == -value(i / kLarge, i % kLarge));

  args = args_of(UCC_COLL_TYPE_ALLTOALLV, 0, 0);
  args.flags = wide;
  args.src.info_v = make_tensors(&inputs);
  args.dst.info_v = make_tensors(&outputs);
  for (int i = 0; i < size; ++i) memcpy(inputs.of[i], in + i * kLarge, inputs.bytes[i]);
  run_as_pytorch(args);
  for (int i = 0; i < kLarge * size; ++i) {
    REQUIRE(outputs.of[i / kLarge][i % kLarge] == value(i / kLarge, rank * kLarge + i % kLarge));
  }
  puts("pytorch: ok");
}

static void abandoned(void) {
  if (rank == 0) {
    ucc_coll_req_h request =
        start(with_timeout(args_of(UCC_COLL_TYPE_ALLREDUCE, kLarge, kLarge), 0.5));
    printf("rank 0: %s\n", ucc_status_string(await(request)));
    REQUIRE(ucc_collective_finalize(request) == UCC_OK);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

static void until_failure(void) {
  for (int round = 0;; ++round) {
    ucc_coll_args_t args = args_of(UCC_COLL_TYPE_ALLREDUCE, kLarge, kLarge);
    ucc_coll_req_h request;
    ucc_status_t status = ucc_collective_init(&args, &request, team);
    if (status == UCC_OK) status = ucc_collective_post(request);
    if (status == UCC_OK) status = await(request);
    if (status != UCC_OK) break;
    ucc_collective_finalize(request);
    if (round == 0 && rank == 0) puts("running");
  }
  printf("rank %d: got an error\n", rank);
}

int main(int argc, char** argv) {
  setlinebuf(stdout);
  MPI_Init(&argc, &argv);
  REQUIRE(argc >= 2);
  MPI_Comm world = MPI_COMM_WORLD;
  ucc_lib_config_h lib_config;
  ucc_lib_h lib;
  ucc_context_config_h config;
  const ucc_lib_params_t lib_params = {.mask = UCC_LIB_PARAM_FIELD_THREAD_MODE};
  const ucc_context_params_t params = {.mask = UCC_CONTEXT_PARAM_FIELD_OOB, .oob = oob_of(&world)};
  REQUIRE(ucc_lib_config_read(NULL, NULL, &lib_config) == UCC_OK);
  REQUIRE(ucc_init(&lib_params, lib_config, &lib) == UCC_OK);
  REQUIRE(ucc_context_config_read(lib, NULL, &config) == UCC_OK);
  REQUIRE(ucc_context_create(lib, &params, config, &context) == UCC_OK);

  enter_team(&world);
  if (strcmp(argv[1], "no_calls") == 0) no_calls(atoi(argv[2]));
  if (strcmp(argv[1], "pytorch") == 0) pytorch();
  if (strcmp(argv[1], "abandoned") == 0) abandoned();
  if (strcmp(argv[1], "forever") == 0) until_failure();
  if (strcmp(argv[1], "all") == 0) {
    all_collectives();
    leave_team();
    MPI_Comm half; /* in the reverse order of the context's ranks */
    MPI_Comm_split(world, rank % 2, -rank, &half);
    enter_team(&half);
    all_collectives();
    leave_team();
    puts("all: ok");
  } else {
    leave_team();
  }
  ucc_context_destroy(context);
  ucc_finalize(lib);
  MPI_Finalize();
}
