// Who makes progress, and when.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <list>
#include <thread>

#include "tests/mpi/support.hpp"

namespace dpuo::test {
namespace {

bool watch(const Exchange& exchange, const int* recv) {
  return comes_true([&] { return exchange.arrived(recv); });
}

bool is_stopped(pid_t process) {
  char path[64];
  std::snprintf(path, sizeof path, "/proc/%d/stat", process);
  char state = 0;
  if (FILE* file = std::fopen(path, "r")) {
    if (std::fscanf(file, "%*s %*s %c", &state) != 1) state = 0;
    std::fclose(file);
  }
  return state == 'T';
}

}  // namespace

MPI_CASE(exchange) {
  Exchange(MPI_COMM_WORLD, kMebibyte).run();
}

MPI_CASE(small_exchange) {
  Exchange(MPI_COMM_WORLD, 16).run();
}

MPI_CASE(blocking_exchange) {
  const Exchange data(MPI_COMM_WORLD, kMebibyte);
  Ints recv(data.send().size());
  MPI_Alltoall(data.send().data(), kMebibyte, MPI_INT, recv.data(), kMebibyte, MPI_INT,
               MPI_COMM_WORLD);
  EXPECT(data.arrived(recv.data()));
}

// Rank 0 waits for both at once; the others post the exchange only after the collective write.
MPI_CASE(file_write_beside) {
  const int rank = rank_in();
  MPI_Info hints = MPI_INFO_NULL;
  MPI_Info_create(&hints);
  MPI_Info_set(hints, "romio_cb_write", "enable");
  MPI_File file = MPI_FILE_NULL;
  EXPECT(MPI_File_open(MPI_COMM_WORLD, "beside.dat",
                       MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, hints,
                       &file) == MPI_SUCCESS);
  MPI_Info_free(&hints);
  const Ints data(kLarge, rank);
  Exchange exchange(MPI_COMM_WORLD, kLarge);
  MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  EXPECT(MPI_File_iwrite_at_all(file, static_cast<MPI_Offset>(rank * sizeof(int) * kLarge),
                                data.data(), kLarge, MPI_INT, &requests[0]) == MPI_SUCCESS);
  if (rank != 0) MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  exchange.post(&requests[1]);
  MPI_Status statuses[2];
  MPI_Waitall(2, requests, statuses);
  EXPECT(exchange.arrived());
  MPI_File_close(&file);
}

MPI_CASE(no_calls) {
  const Exchange data(MPI_COMM_WORLD, kMebibyte);
  Ints recv(data.send().size());
  const int rank = rank_in();
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Barrier(MPI_COMM_WORLD);
  data.post(data.send().data(), recv.data(), &request);
  std::printf("rank %d: %s\n", rank, watch(data, recv.data()) ? "arrived" : "did not arrive");
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT(data.arrived(recv.data()));
}

// Each rank stops itself after the post. Its child watches the buffer, and then wakes it.
MPI_CASE(stopped) {
  const Exchange data(MPI_COMM_WORLD, kMebibyte);
  auto* recv = static_cast<int*>(
      mmap(nullptr, data.bytes(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const pid_t rank_process = getpid();
  const pid_t child = fork();
  if (child == 0) {
    while (!is_stopped(rank_process) && getppid() == rank_process) usleep(1000);
    const bool arrived = watch(data, recv) && is_stopped(rank_process);
    kill(rank_process, SIGCONT);
    _exit(arrived ? 0 : 1);
  }
  // The last rank posts late, so that the others' data cannot have come before they stopped.
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank_in() == size_of() - 1) usleep(300'000);
  MPI_Request request = MPI_REQUEST_NULL;
  data.post(data.send().data(), recv, &request);
  raise(SIGSTOP);
  int status = 1;
  waitpid(child, &status, 0);
  EXPECT(status == 0);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  munmap(recv, data.bytes());
}

// Rank 1 posts only after a large message from rank 0, which is by then waiting for the collective.
MPI_CASE(message_during_wait) {
  for (int method = 0; method < kCompletionMethods; ++method) {
    Exchange data(MPI_COMM_WORLD, kLarge, method);
    Ints message(kMebibyte, method);
    MPI_Request send = MPI_REQUEST_NULL;
    if (rank_in() == 0) MPI_Issend(message.data(), kMebibyte, MPI_INT, 1, 0, MPI_COMM_WORLD, &send);
    if (rank_in() == 1)
      MPI_Recv(message.data(), kMebibyte, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    std::vector<MPI_Request> requests(1);
    data.post(requests.data());
    complete_all(requests, method);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    EXPECT(data.arrived());
  }
}

// Rank 0 sits in a receive that rank 1 answers only once its collective is complete.
MPI_CASE(collective_during_receive) {
  Exchange data(MPI_COMM_WORLD, kMebibyte);
  MPI_Request request = MPI_REQUEST_NULL;
  int token = 0;
  data.post(&request);
  if (rank_in() == 0) MPI_Recv(&token, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (rank_in() == 1) MPI_Send(&token, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  EXPECT(data.arrived());
}

// 300 collectives at once on three communicators, which each rank takes in another order.
MPI_CASE(many_outstanding) {
  MPI_Comm comms[3];
  for (MPI_Comm& comm : comms) MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  std::list<Exchange> all;
  std::vector<MPI_Request> requests;
  for (int turn = 0; turn < 3; ++turn) {
    const int which = (turn + rank_in()) % 3;
    for (int i = 0; i < 100; ++i) {
      all.emplace_back(comms[which], kLarge / 2, which * 100 + i).post(&requests.emplace_back());
    }
    MPI_Ibarrier(comms[which], &requests.emplace_back());
  }
  complete_all(requests, 3 + rank_in() % 6);
  for (const Exchange& data : all) EXPECT(data.arrived());
  for (MPI_Comm& comm : comms) MPI_Comm_free(&comm);
}

// Four threads run 20 collectives each; the main thread completes the last of each.
MPI_CASE(threads) {
  constexpr int kThreads = 4;
  MPI_Comm comms[kThreads];
  for (MPI_Comm& comm : comms) MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  std::vector<Exchange> last;
  std::vector<MPI_Request> left_over(kThreads);
  std::vector<std::thread> pool;
  for (MPI_Comm comm : comms) last.emplace_back(comm, kLarge);
  for (int t = 0; t < kThreads; ++t) {
    pool.emplace_back([&, t] {  // NOLINT(performance-inefficient-vector-operation)
      for (int i = 0; i < 19; ++i) {
        Exchange data(comms[t], kLarge, t * 100 + i);
        std::vector<MPI_Request> requests(1);
        data.post(requests.data());
        complete_all(requests, (t + i) % kCompletionMethods);
        EXPECT(data.arrived());
      }
      last[t].post(&left_over[t]);
    });
  }
  for (std::thread& thread : pool) thread.join();
  complete_all(left_over, 7);
  for (const Exchange& data : last) EXPECT(data.arrived());
  for (MPI_Comm& comm : comms) MPI_Comm_free(&comm);
}

// A child that is made in mid-collective runs its exit handlers; another execs.
MPI_CASE(forks) {
  Exchange data(MPI_COMM_WORLD, kMebibyte);
  MPI_Request request = MPI_REQUEST_NULL;
  data.post(&request);
  for (const bool execs : {false, true}) {
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child == 0 && execs) execlp("true", "true", nullptr);
    if (child == 0) std::exit(execs ? 1 : 0);
    int status = 1;
    waitpid(child, &status, 0);
    EXPECT(status == 0);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT(data.arrived());
  Exchange(MPI_COMM_WORLD, kMebibyte, 1).run();
}

// Straight after MPI_Init, wildcard receives must get the program's messages and nothing else.
MPI_CASE(wildcards) {
  const int size = size_of();
  const int mine = rank_in();
  std::vector<MPI_Request> sends(size);
  for (int to = 0; to < size; ++to) MPI_Isend(&mine, 1, MPI_INT, to, 7, MPI_COMM_WORLD, &sends[to]);
  for (int i = 0; i < size; ++i) {
    int sender = -1;
    MPI_Status status;
    MPI_Recv(&sender, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    EXPECT(status.MPI_TAG == 7 && sender == status.MPI_SOURCE);
  }
  complete_all(sends, 7);
  MPI_Barrier(MPI_COMM_WORLD);
  int stray = 0;
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &stray, MPI_STATUS_IGNORE);
  EXPECT(stray == 0);
}

// Exchanges until a call fails, on a communicator whose errors return while the world's are fatal.
// The test kills the daemon while the rank is stopped, with the daemon's requests unread.
MPI_CASE(error_while_stopped) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  Exchange data(MPI_COMM_WORLD, 64 * kMebibyte);
  MPI_Request request = MPI_REQUEST_NULL;
  data.post(&request);
  std::raise(SIGSTOP);
  EXPECT(MPI_Wait(&request, MPI_STATUS_IGNORE) != MPI_SUCCESS);
}

// Only the last rank is in a collective. It also awaits a message that never comes, and the others
// wait for it where no error of ours can reach.
MPI_CASE(lone_collective) {
  Exchange(MPI_COMM_WORLD, kLarge).run();
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank_in() == size_of() - 1) {
    Exchange data(MPI_COMM_WORLD, kLarge);
    std::vector<MPI_Request> requests(2);
    data.post(requests.data());
    MPI_Irecv(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[1]);
    std::puts("running");
    std::fflush(stdout);
    MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

MPI_CASE(until_error) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  int error = MPI_SUCCESS;
  for (int round = 0; error == MPI_SUCCESS; ++round) {
    Exchange data(comm, kLarge, round);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status;
    error = data.post(&request);
    if (error != MPI_SUCCESS) break;
    error = rank_in() % 2 == 0 ? MPI_Wait(&request, &status) : MPI_Waitall(1, &request, &status);
    if (error == MPI_ERR_IN_STATUS) error = status.MPI_ERROR;
    EXPECT(error != MPI_SUCCESS || data.arrived());
    if (round == 0) std::printf("rank %d: running\n", rank_in());
    std::fflush(stdout);
  }
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(error, text, &length);
  std::printf("rank %d: MPI error: %s\n", rank_in(), text);
  MPI_Comm_free(&comm);
}

}  // namespace dpuo::test
