// Pending receives of rank 1 that share a buffer. MPI forbids it, and programs do it all the same.
#include <algorithm>
#include <thread>

#include "tests/mpi/support.hpp"

namespace dpuo::test {
namespace {

constexpr int kWindow = 16;
constexpr int kFill = 0x01010101;

// Windows of short messages, after which a receive posts no early half, and two of large ones.
// post(buffer, place, request) starts the receive with that place in its window.
void run_windows(const std::function<void(int*, int, MPI_Request*)>& post) {
  Ints buffer(kLarge + kWindow * 64, rank_in() == 0 ? kFill : 0);
  const auto run = [&](int count, int window) {
    std::vector<MPI_Request> requests(window);
    std::vector<MPI_Status> statuses(window);
    for (int i = 0; i < window && rank_in() == 0; ++i)
      MPI_Isend(buffer.data(), count, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[i]);
    for (int i = 0; i < window && rank_in() == 1; ++i) post(buffer.data(), i, &requests[i]);
    MPI_Waitall(window, requests.data(), statuses.data());
    for (int i = 0; i < window; ++i) {
      EXPECT(rank_in() == 0 || count_in(statuses[i]) == count);
      if (requests[i] != MPI_REQUEST_NULL) MPI_Request_free(&requests[i]);
    }
    EXPECT(std::count(buffer.begin(), buffer.begin() + count, kFill) == count);
  };
  for (int i = 0; i < kWindow; ++i) run(1, 1);
  run(kLarge, kWindow);
  run(100, kWindow);
  run(kLarge, kWindow);
}

MPI_CASE(window_named) {
  run_windows([](int* buffer, int /*place*/, MPI_Request* request) {
    MPI_Irecv(buffer, kLarge, MPI_INT, 0, 0, MPI_COMM_WORLD, request);
  });
}

MPI_CASE(window_wildcard) {
  run_windows([](int* buffer, int /*place*/, MPI_Request* request) {
    MPI_Irecv(buffer, kLarge, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, request);
  });
}

MPI_CASE(window_persistent) {
  run_windows([](int* buffer, int place, MPI_Request* request) {
    const int source = place % 4 == 3 ? 0 : MPI_ANY_SOURCE;
    MPI_Recv_init(buffer, kLarge, MPI_INT, source, 0, MPI_COMM_WORLD, request);
    MPI_Start(request);
  });
}

MPI_CASE(window_probed) {
  run_windows([](int* buffer, int place, MPI_Request* request) {
    if (place % 2 == 0) {
      MPI_Irecv(buffer, kLarge, MPI_INT, 0, 0, MPI_COMM_WORLD, request);
      return;
    }
    MPI_Message found = MPI_MESSAGE_NULL;
    MPI_Mprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    MPI_Imrecv(buffer, kLarge, MPI_INT, &found, request);
  });
}

// Each of the later buffers covers the start of the first.
MPI_CASE(window_shifted) {
  run_windows([](int* buffer, int place, MPI_Request* request) {
    static int calls = 0;
    const ptrdiff_t shift = ++calls > kWindow ? (kWindow - 1 - place) * 64 : 0;
    MPI_Irecv(buffer + shift, kLarge, MPI_INT, 0, 0, MPI_COMM_WORLD, request);
  });
}

MPI_CASE(threads_share_a_buffer) {
  Ints buffer(kLarge, rank_in() == 0 ? kFill : 0);
  const auto run = [&](int tag) {
    for (int i = 0; i < 25; ++i) {
      MPI_Status status;
      if (rank_in() == 0) {
        MPI_Send(buffer.data(), kLarge, MPI_INT, 1, tag, MPI_COMM_WORLD);
      } else {
        MPI_Recv(buffer.data(), kLarge, MPI_INT, 0, tag, MPI_COMM_WORLD, &status);
        EXPECT(count_in(status) == kLarge);
      }
    }
  };
  std::vector<std::thread> threads;
  for (const int tag : {0, 0, 1, 2}) threads.emplace_back(run, tag);
  for (std::thread& thread : threads) thread.join();
  EXPECT(buffer == Ints(kLarge, kFill));
}

// The first receive stays unmatched while the second is read, and gets its message after that.
MPI_CASE(one_of_two_receives) {
  if (rank_in() == 0) {
    for (const int tag : {2, 1}) {
      MPI_Send(message(kLarge, tag).data(), kLarge, MPI_INT, 1, tag, MPI_COMM_WORLD);
      MPI_Barrier(MPI_COMM_WORLD);
    }
    return;
  }
  Ints buffer(kLarge);
  MPI_Request first = MPI_REQUEST_NULL;
  MPI_Request second = MPI_REQUEST_NULL;
  MPI_Irecv(buffer.data(), kLarge, MPI_INT, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &first);
  MPI_Irecv(buffer.data(), kLarge, MPI_INT, 0, 2, MPI_COMM_WORLD, &second);
  wait(&second);
  EXPECT(buffer == message(kLarge, 2));
  MPI_Barrier(MPI_COMM_WORLD);
  wait(&first);
  EXPECT(buffer == message(kLarge, 1));
  MPI_Barrier(MPI_COMM_WORLD);
}

}  // namespace
}  // namespace dpuo::test
