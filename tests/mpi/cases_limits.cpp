// Programs that meet a limit, or die at the worst moment.
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <fstream>
#include <list>
#include <string>

#include "tests/mpi/support.hpp"

namespace dpuo::test {
namespace {

size_t pinned_bytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmPin:") continue;
  size_t kibibytes = 0;
  EXPECT(!(status >> kibibytes).fail());
  return kibibytes << 10;
}

void start_sum(int* data, int count, MPI_Request* request) {
  MPI_Iallreduce(MPI_IN_PLACE, data, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD, request);
}

}  // namespace

// Needs a limit on locked memory. Buffers that stay allocated add up to a third of it.
MPI_CASE(pins_are_given_back) {
  rlimit limit{};
  EXPECT(getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY);
  std::list<Exchange> kept;
  kept.emplace_back(MPI_COMM_WORLD, 2 * kLarge).run();
  const size_t before = pinned_bytes();
  while (kept.size() * 2 * kept.front().bytes() < limit.rlim_cur / 3) {
    kept.emplace_back(MPI_COMM_WORLD, 2 * kLarge).run();
  }
  EXPECT(pinned_bytes() <= before + limit.rlim_cur / 6);
}

// There is room to lock four small exchanges' buffers, and none for the last one's.
MPI_CASE(low_memlock) {
  std::list<Exchange> kept;
  kept.emplace_back(MPI_COMM_WORLD, kLarge).run();
  rlimit before{};
  getrlimit(RLIMIT_MEMLOCK, &before);
  const rlimit low{pinned_bytes() + (2200 << 10), before.rlim_max};
  EXPECT(setrlimit(RLIMIT_MEMLOCK, &low) == 0);
  for (int round = 1; round < 7; ++round) kept.emplace_back(MPI_COMM_WORLD, kLarge, round).run();
  Exchange(MPI_COMM_WORLD, 2 * kMebibyte).run();
  setrlimit(RLIMIT_MEMLOCK, &before);
}

// The limit falls after the first call: to leave no room, and then a little. Each call has new
// buffers that stay allocated, and together they would fill that room.
MPI_CASE(memlock_is_left_to_pools) {
  std::list<Exchange> kept;
  kept.emplace_back(MPI_COMM_WORLD, kLarge).run();
  rlimit before{};
  getrlimit(RLIMIT_MEMLOCK, &before);
  const size_t at_first = pinned_bytes();
  for (const size_t room : {0, 2200 << 10}) {
    const rlimit low{at_first + room, before.rlim_max};
    EXPECT(setrlimit(RLIMIT_MEMLOCK, &low) == 0);
    for (int round = 1; round < 8; ++round) kept.emplace_back(MPI_COMM_WORLD, kLarge, round).run();
    EXPECT(pinned_bytes() < at_first + kept.front().bytes());
  }
  setrlimit(RLIMIT_MEMLOCK, &before);
}

// Pending calls have 12 MiB of buffers, and 4 MiB are left below half of the limit.
MPI_CASE(half_of_memlock_stays_free) {
  constexpr size_t kCalls = 12;
  rlimit before{};
  getrlimit(RLIMIT_MEMLOCK, &before);
  const size_t at_first = pinned_bytes();
  const rlimit low{2 * at_first + (8 << 20), before.rlim_max};
  EXPECT(setrlimit(RLIMIT_MEMLOCK, &low) == 0);
  std::vector<Ints> data(kCalls, Ints(kMebibyte, 1));
  std::vector<MPI_Request> requests(kCalls);
  // Until the last rank posts, nothing moves, and no pool grows for it.
  const bool is_last = rank_in() == size_of() - 1;
  if (is_last) MPI_Barrier(MPI_COMM_WORLD);
  for (size_t i = 0; i < kCalls; ++i) start_sum(data[i].data(), kMebibyte, &requests[i]);
  if (!is_last) {
    EXPECT(pinned_bytes() >= at_first + (1 << 20) &&
           pinned_bytes() <= low.rlim_cur / 2 + (2 << 20));
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Waitall(kCalls, requests.data(), MPI_STATUSES_IGNORE);
  for (const Ints& sums : data) EXPECT(sums == Ints(kMebibyte, size_of()));
  setrlimit(RLIMIT_MEMLOCK, &before);
}

// Rank 0 is killed while its daemon works on its memory. Needs min-size=1.
MPI_CASE(dies_in_transfer) {
  constexpr size_t kCalls = 100;
  constexpr int kCount = 2048;
  constexpr size_t kBallast = 300 << 20;
  const bool is_last = rank_in() == size_of() - 1;
  if (rank_in() == 0) {
    // A dying process loses its memory before its sockets. More memory widens that window.
    void* ballast =
        mmap(nullptr, kBallast, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(ballast, kBallast, MADV_NOHUGEPAGE);
    std::memset(ballast, 1, kBallast);
  }
  // The others post everything at once; the last rank then lets one call through every 3 ms.
  Ints data(kCalls * kCount);
  std::vector<MPI_Request> requests(kCalls);
  if (is_last) MPI_Barrier(MPI_COMM_WORLD);
  for (size_t i = 0; i < kCalls; ++i) {
    start_sum(&data[i * kCount], kCount, &requests[i]);
    if (!is_last) continue;
    wait(&requests[i]);
    usleep(3000);
  }
  if (!is_last) MPI_Barrier(MPI_COMM_WORLD);
  if (rank_in() == 0) {
    wait(requests.data());
    std::puts("rank 0 dies now");
    std::fflush(stdout);
    raise(SIGKILL);
  }
  MPI_Waitall(kCalls, requests.data(), MPI_STATUSES_IGNORE);
}

// Rank 0 posts what no other rank ever does. Needs min-size=1.
MPI_CASE(posts_without_end) {
  constexpr int kCalls = 65000;
  if (rank_in() != 0) {
    for (;;) pause();
  }
  Ints data(kCalls);
  std::vector<MPI_Request> requests(kCalls);
  for (int i = 0; i < kCalls; ++i) start_sum(&data[i], 1, &requests[i]);
  wait(requests.data());
}

}  // namespace dpuo::test
