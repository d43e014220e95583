#pragma once

#include <cstdint>
#include <string>
#include <vector>

// The command line of the benchmarks.
namespace dpuo::bench {

inline const std::vector<std::string> kOperationNames = {
    "ialltoall", "ialltoallv", "iallgather", "iallgatherv",
    "ibcast",    "iallreduce", "ireduce",    "ireduce_scatter_block",
    "igather",   "iscatter"};

// Isend and Irecv round a ring. It is no collective, so "all" leaves it out.
inline const std::string kExchangeName = "exchange";

inline const std::vector<std::string> kBacklogStates = {"pending", "freed", "cancelled", "probed",
                                                        "wildcard"};

struct Settings {
  std::string command;
  std::string mpi;  // empty: guess from the process manager
  bool csv = false;
  int threads_cpu = -1;  // none

  // overlap
  std::vector<std::string> operations{"ialltoall"};
  std::vector<uint64_t> sizes{64 << 10, 256 << 10, 1 << 20, 4 << 20};
  double seconds = 2;
  int late_us = 0;
  bool alone_only = false;

  // series, with the operations and sizes above
  int calls = 25;
  int window = 1;
  std::vector<int> work{0};
  int work_from = 0;

  // uneven, with the calls above
  std::string blocking_operation = "allgatherv";
  uint64_t block_bytes = 128 << 10;
  int load_us = 10'000;

  // pending
  std::vector<int> counts{1000, 10'000};
  std::vector<std::string> states = kBacklogStates;

  // channel
  std::vector<uint64_t> channel_sizes{8, 1 << 10, 16 << 10, 64 << 10, 1 << 20};
  double channel_seconds = 0.3;

  // fft
  int points = 128;
  int fields = 8;
  int repeats = 5;
  bool poll = false;
  bool cold = false;
};

// Exits after --help, --version or a bad argument.
Settings parse_settings(int argc, char** argv);

}  // namespace dpuo::bench
