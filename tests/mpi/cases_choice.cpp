// Programs for when=faster and advise.
#include <unistd.h>

#include <list>
#include <numeric>
#include <string>

#include "tests/mpi/support.hpp"

namespace dpuo::test {
namespace {

constexpr int kRounds = 60;

void exchange_messages(int salt, int pause_us) {
  const Ints out = message(kMebibyte, salt);
  Ints in(kMebibyte);
  std::vector<MPI_Request> requests(2);
  const int size = size_of();
  MPI_Irecv(in.data(), kMebibyte, MPI_INT, (rank_in() + size - 1) % size, 0, MPI_COMM_WORLD,
            requests.data());
  MPI_Isend(out.data(), kMebibyte, MPI_INT, (rank_in() + 1) % size, 0, MPI_COMM_WORLD,
            &requests[1]);
  if (pause_us != 0) usleep(pause_us);  // even a nap of 0 can take a time slice
  MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
  EXPECT(in == out);
}

}  // namespace

MPI_CASE(many_exchanges) {
  for (int salt = 0; salt < kRounds; ++salt) {
    Exchange(MPI_COMM_WORLD, kLarge, salt).run();
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

MPI_CASE(many_messages) {
  for (int salt = 0; salt < kRounds; ++salt) exchange_messages(salt, 0);
}

// A collective, a persistent one and messages, each behind a nap that is long for any machine.
MPI_CASE(hidden_calls) {
  constexpr int kNapMicroseconds = 150'000;
  Ints spread(kLarge);
  std::vector<MPI_Request> requests(2);
  PERSISTENT(Bcast)(spread.data(), kLarge, MPI_INT, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[1]);
  for (int salt = 0; salt < 3; ++salt) {
    Exchange data(MPI_COMM_WORLD, kLarge, salt);
    MPI_Barrier(MPI_COMM_WORLD);
    data.post(requests.data());
    MPI_Start(&requests[1]);
    exchange_messages(salt, kNapMicroseconds);
    MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
    EXPECT(data.arrived());
  }
  MPI_Request_free(&requests[1]);
}

MPI_CASE(many_float_sums) {
  for (int round = 0; round < kRounds; ++round) {
    std::vector<float> sums(kLarge, 1);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(MPI_IN_PLACE, sums.data(), kLarge, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD, &request);
    wait(&request);
    EXPECT(sums.back() == static_cast<float>(size_of()));
  }
}

// Rank 1 posts nothing until rank 0 has posted all.
MPI_CASE(far_ahead) {
  std::list<Exchange> all;
  std::vector<MPI_Request> requests(kRounds);
  if (rank_in() == 1) MPI_Recv(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  for (int salt = 0; salt < kRounds; ++salt) {
    all.emplace_back(MPI_COMM_WORLD, kLarge, salt).post(&requests[salt]);
  }
  if (rank_in() == 0) MPI_Send(nullptr, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
  MPI_Waitall(kRounds, requests.data(), MPI_STATUSES_IGNORE);
  for (const Exchange& one : all) EXPECT(one.arrived());
}

MPI_CASE(free_after_small_collectives) {
  const int own = rank_in();
  const Ints ones(size_of(), 1);
  Ints places(ones.size());
  std::iota(places.begin(), places.end(), 0);
  for (int calls = 18; calls < 24; ++calls) {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    Ints got(ones.size());
    for (int call = 0; call < calls; ++call) {
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Igatherv(&own, 1, MPI_INT, got.data(), ones.data(), places.data(), MPI_INT, 0, comm,
                   &request);
      wait(&request);
    }
    EXPECT(own != 0 || got == places);
    MPI_Comm_free(&comm);
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

// Each rank sleeps for 0.2 s between its posts and its wait, and rank 0 then waits 0.5 s more.
MPI_CASE(idle_between_post_and_wait) {
  if (rank_in() == 1) usleep(500'000);
  exchange_messages(0, 200'000);
}

MPI_CASE(nothing_to_overlap) {
  Ints out(static_cast<size_t>(kLarge) * size_of());
  Ints in(out.size());
  MPI_Alltoall(out.data(), kLarge, MPI_INT, in.data(), kLarge, MPI_INT, MPI_COMM_WORLD);
  MPI_Alltoall(out.data(), 1, MPI_INT, in.data(), 1, MPI_INT, MPI_COMM_WORLD);
  MPI_Scan(out.data(), in.data(), 256, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create(in.data(), 4096, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_fence(0, window);
  MPI_Put(out.data(), 4096, MPI_BYTE, 1 - rank_in(), 0, 4096, MPI_BYTE, window);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  const int other = 1 - rank_in();
  std::vector<MPI_Request> requests(4);
  MPI_Win_lock_all(0, window);
  MPI_Get_accumulate(out.data(), 16, MPI_INT, &out[100], 16, MPI_INT, other, 0, 16, MPI_INT,
                     MPI_SUM, window);
  MPI_Rput(out.data(), 16, MPI_INT, other, 64, 16, MPI_INT, window, requests.data());
  MPI_Rget(&out[200], 16, MPI_INT, other, 128, 16, MPI_INT, window, &requests[1]);
  MPI_Raccumulate(out.data(), 16, MPI_INT, other, 0, 16, MPI_INT, MPI_SUM, window, &requests[2]);
  MPI_Rget_accumulate(out.data(), 16, MPI_INT, &out[300], 16, MPI_INT, other, 0, 16, MPI_INT,
                      MPI_SUM, window, &requests[3]);
  MPI_Fetch_and_op(out.data(), &out[400], MPI_INT, other, 192, MPI_SUM, window);
  MPI_Compare_and_swap(out.data(), &out[1], &out[500], MPI_INT, other, 196, window);
  MPI_Waitall(4, requests.data(), MPI_STATUSES_IGNORE);
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
}

// The receiver has a window, and then waits as long again.
MPI_CASE(synchronous_to_a_window) {
  constexpr int kWindowUs = 200'000;
  Ints data = message(kMebibyte, rank_in());
  if (rank_in() == 0) {
    usleep(2 * kWindowUs);
    MPI_Ssend(data.data(), kMebibyte, MPI_INT, 1, 0, MPI_COMM_WORLD);
    return;
  }
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(data.data(), kMebibyte, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
  usleep(kWindowUs);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT(data == message(kMebibyte, 0));
}

#if MPI_VERSION >= 4
// Each request is started three times. Only rank 0 has anything to send.
MPI_CASE(partitions_and_scans) {
  constexpr int kPartitions = 4;
  constexpr int kCount = 256;
  const Ints out = message(kPartitions * kCount, 0);
  Ints in(out.size());
  Ints sums(kCount);
  Ints sums_before(kCount);
  std::vector<MPI_Request> requests(3);
  const bool sends = rank_in() == 0;
  if (sends) {
    MPI_Psend_init(out.data(), kPartitions, kCount, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                   requests.data());
  } else {
    MPI_Precv_init(in.data(), kPartitions, kCount, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                   requests.data());
  }
  MPI_Scan_init(out.data(), sums.data(), kCount, MPI_INT, MPI_MAX, MPI_COMM_WORLD, MPI_INFO_NULL,
                &requests[1]);
  MPI_Exscan_init(out.data(), sums_before.data(), kCount / 2, MPI_INT, MPI_MAX, MPI_COMM_WORLD,
                  MPI_INFO_NULL, &requests[2]);
  for (int round = 0; round < 3; ++round) {
    for (MPI_Request& request : requests) MPI_Start(&request);
    if (sends) MPI_Pready_range(0, kPartitions - 1, requests[0]);
    MPI_Waitall(3, requests.data(), MPI_STATUSES_IGNORE);
  }
  for (MPI_Request& request : requests) MPI_Request_free(&request);
  EXPECT(sends || in == out);
  EXPECT(sums.back() == out[kCount - 1]);
}
#endif

// All that goes between its two ranks is of kinds whose bytes the report cannot count.
MPI_CASE(uncountable_traffic) {
  const int own = rank_in();
  MPI_File file = MPI_FILE_NULL;
  EXPECT(MPI_File_open(MPI_COMM_SELF, ("part" + std::to_string(own)).c_str(),
                       MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                       &file) == MPI_SUCCESS);
  MPI_File_write_at(file, 0, &own, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  MPI_Comm across = MPI_COMM_NULL;
  MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, 1 - own, 0, &across);
  int other = -1;
  MPI_Sendrecv(&own, 1, MPI_INT, 0, 0, &other, 1, MPI_INT, 0, 0, across, MPI_STATUS_IGNORE);
  MPI_Allgather(&own, 1, MPI_INT, &other, 1, MPI_INT, across);
  EXPECT(other == 1 - own);
  MPI_Comm_free(&across);
}

}  // namespace dpuo::test
