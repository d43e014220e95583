// A plain MPI program for the cluster tests: all-to-all exchanges with every byte checked.
//
//   probe [bytes=N] [rounds=N] [seconds=N] [until=FILE] [blocking] [fresh]
//
// Each rank prints "rank R of N on HOST: ok". With seconds=N it prints "running" after the first
// round and goes on for that long, or until FILE exists.
// With `fresh` each round has a new communicator, whose first call takes the DPU by default.
// Wrong data prints "WRONG DATA" and aborts.
#include <mpi.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <vector>

namespace {

struct Arguments {
  long bytes = 262144;
  long rounds = 1;
  long seconds = 0;
  const char* until = "";
  bool blocking = false;
  bool fresh = false;
};

Arguments parse(int argc, char** argv) {
  Arguments arguments;
  for (int i = 1; i < argc; ++i) {
    const std::string_view word = argv[i];
    const auto number = [&](std::string_view name, long& value) {
      if (word.starts_with(name)) value = std::strtol(argv[i] + name.size(), nullptr, 10);
      return word.starts_with(name);
    };
    if (word == "blocking") {
      arguments.blocking = true;
    } else if (word == "fresh") {
      arguments.fresh = true;
    } else if (word.starts_with("until=")) {
      arguments.until = argv[i] + word.find('=') + 1;
    } else if (!number("bytes=", arguments.bytes) && !number("rounds=", arguments.rounds) &&
               !number("seconds=", arguments.seconds)) {
      std::fprintf(stderr, "probe: unknown argument %s\n", argv[i]);
      std::exit(2);
    }
  }
  return arguments;
}

uint64_t word_for(uint64_t from, uint64_t to, uint64_t round, uint64_t index) {
  return (from << 52) ^ (to << 40) ^ (round << 24) ^ index;
}

void exchange(const Arguments& arguments, int rank, int size, long round) {
  const size_t words = arguments.bytes / sizeof(uint64_t);
  std::vector<uint64_t> send(words * size);
  std::vector<uint64_t> recv(words * size, UINT64_MAX);
  for (size_t i = 0; i < send.size(); ++i) send[i] = word_for(rank, i / words, round, i % words);

  const int count = static_cast<int>(words);
  MPI_Comm comm = MPI_COMM_WORLD;
  if (arguments.fresh) MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  if (arguments.blocking) {
    MPI_Alltoall(send.data(), count, MPI_UINT64_T, recv.data(), count, MPI_UINT64_T, comm);
  } else {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ialltoall(send.data(), count, MPI_UINT64_T, recv.data(), count, MPI_UINT64_T, comm,
                  &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  if (arguments.fresh) MPI_Comm_free(&comm);

  for (size_t i = 0; i < recv.size(); ++i) {
    if (recv[i] == word_for(i / words, rank, round, i % words)) continue;
    std::printf("rank %d: WRONG DATA from rank %zu in round %ld\n", rank, i / words, round);
    std::fflush(stdout);
    MPI_Abort(MPI_COMM_WORLD, 3);
  }
}

// Rank 0's clock decides for all.
bool goes_on(double until, const char* file) {
  int more = MPI_Wtime() < until && access(file, F_OK) != 0 ? 1 : 0;
  MPI_Bcast(&more, 1, MPI_INT, 0, MPI_COMM_WORLD);
  return more != 0;
}

}  // namespace

int main(int argc, char** argv) {
  const Arguments arguments = parse(argc, argv);
  MPI_Init(&argc, &argv);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  long round = 0;
  while (round < arguments.rounds) exchange(arguments, rank, size, round++);
  if (arguments.seconds > 0) {
    std::puts("running");
    std::fflush(stdout);
    const double until = MPI_Wtime() + static_cast<double>(arguments.seconds);
    while (goes_on(until, arguments.until)) exchange(arguments, rank, size, round++);
  }

  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  std::printf("rank %d of %d on %s: ok\n", rank, size, host.data());
  std::fflush(stdout);
  MPI_Finalize();
}
