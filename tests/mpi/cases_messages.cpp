// Messages from rank 0 to rank 1, on another node: when they move, and what holds them up.
#include <unistd.h>

#include <algorithm>
#include <list>
#include <thread>

#include "tests/mpi/support.hpp"

namespace dpuo::test {
namespace {

bool shows(const volatile int* buffer, const Ints& wanted) {
  return std::equal(wanted.begin(), wanted.end(), buffer);
}

void touch(const char* name) {
  EXPECT(std::fclose(std::fopen(name, "w")) == 0);
}

// Removes the file once it is there. The job's deadline ends the wait.
void await_file(const char* name) {
  while (std::remove(name) != 0) usleep(10'000);
}

}  // namespace

// The first rank posts, the second posts, and neither calls MPI until the receiver has looked.
MPI_CASE(message_without_calls) {
  for (int turn = 0; turn < 4; ++turn) {
    const bool persistent = turn >= 2;
    const Ints wanted = message(kMebibyte, turn);
    Ints buffer = rank_in() == 0 ? wanted : Ints(kMebibyte);
    MPI_Request request = MPI_REQUEST_NULL;
    // A small one with the same envelope, which must be counted too.
    if (rank_in() == 0) MPI_Send(&turn, 1, MPI_INT, 1, 5, MPI_COMM_WORLD);
    if (rank_in() == 1)
      MPI_Recv(buffer.data(), 1, MPI_INT, 0, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank_in() != turn % 2) await_file("posted");
    if (rank_in() == 0) {
      (persistent ? MPI_Send_init : MPI_Isend)(buffer.data(), kMebibyte, MPI_INT, 1, 5,
                                               MPI_COMM_WORLD, &request);
    } else {
      (persistent ? MPI_Recv_init : MPI_Irecv)(buffer.data(), kMebibyte, MPI_INT, 0, 5,
                                               MPI_COMM_WORLD, &request);
    }
    if (persistent) MPI_Start(&request);
    if (rank_in() == turn % 2) touch("posted");
    if (rank_in() == 1) {
      std::puts(comes_true([&] { return shows(buffer.data(), wanted); }) ? "arrived"
                                                                         : "did not arrive");
      touch("looked");
    } else {
      await_file("looked");
    }
    wait(&request);
    EXPECT(buffer == wanted);
    if (persistent) MPI_Request_free(&request);
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

// The receiver has posted wildcards and sits in a barrier, which the sender enters only once its
// sends are complete. They are more than a sender may copy, so some go through the host MPI.
MPI_CASE(receiver_in_barrier) {
  constexpr int kCount = 24 * kMebibyte;
  constexpr int kMessages = 4;
  std::vector<Ints> buffers(rank_in() == 0 ? 1 : kMessages, Ints(kCount));
  std::vector<MPI_Request> requests(kMessages, MPI_REQUEST_NULL);
  for (int i = 0; i < kMessages; ++i) {
    if (rank_in() == 0) {
      std::fill(buffers[0].begin(), buffers[0].end(), i + 1);
      MPI_Send(buffers[0].data(), kCount, MPI_INT, 1, i, MPI_COMM_WORLD);
    } else {
      MPI_Irecv(buffers[i].data(), kCount, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
                &requests[i]);
    }
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Waitall(kMessages, requests.data(), MPI_STATUSES_IGNORE);
  for (int i = 0; i < kMessages && rank_in() == 1; ++i) {
    EXPECT(std::count(buffers[i].begin(), buffers[i].end(), i + 1) == kCount);
  }
}

// The sender sits in a barrier, which the receiver enters only once it has the message.
MPI_CASE(sender_in_barrier) {
  const Ints wanted = message(kMebibyte, 1);
  Ints got(kMebibyte);
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank_in() == 0) MPI_Isend(wanted.data(), kMebibyte, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
  if (rank_in() == 1)
    MPI_Recv(got.data(), kMebibyte, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
  wait(&request);
  EXPECT(rank_in() == 0 || got == wanted);
}

// Unsafe, but it works wherever the host MPI sends 1,000 bytes eagerly.
MPI_CASE(both_send_first) {
  const Ints own = message(250, rank_in());
  Ints got(own.size());
  MPI_Send(own.data(), 250, MPI_INT, 1 - rank_in(), 0, MPI_COMM_WORLD);
  MPI_Recv(got.data(), 250, MPI_INT, 1 - rank_in(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  EXPECT(got == message(250, 1 - rank_in()));
}

MPI_CASE(synchronous_send_waits) {
  Ints data = message(kLarge, 2);
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank_in() == 0) {
    MPI_Issend(data.data(), kLarge, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
    int done = 0;
    for (const double end = MPI_Wtime() + 0.1; MPI_Wtime() < end;) {
      MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    }
    EXPECT(done == 0);
  } else {
    MPI_Probe(0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank_in() == 1)
    MPI_Recv(data.data(), kLarge, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  wait(&request);
}

// Both requests are freed at once, with the datatype and the communicator.
MPI_CASE(freed_requests) {
  const Ints wanted = message(kLarge, 3);
  Ints got(kLarge);
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(kLarge, MPI_INT, &type);
  MPI_Type_commit(&type);
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank_in() == 0) MPI_Isend(wanted.data(), 1, type, 1, 0, comm, &request);
  if (rank_in() == 1) MPI_Irecv(got.data(), 1, type, MPI_ANY_SOURCE, 0, comm, &request);
  MPI_Request_free(&request);
  MPI_Type_free(&type);
  EXPECT(request == MPI_REQUEST_NULL);
  for (int arrived = 0; arrived == 0;) {
    MPI_Barrier(comm);
    arrived = got == wanted ? 1 : 0;
    MPI_Bcast(&arrived, 1, MPI_INT, 1, comm);
  }
  MPI_Comm_free(&comm);
}

// What a careless program leaves to MPI_Finalize.
MPI_CASE(leftovers) {
  static Ints buffer(kLarge);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Recv_init(buffer.data(), kLarge, MPI_INT, 1 - rank_in(), 1, MPI_COMM_WORLD, &request);
  MPI_Irecv(buffer.data(), kLarge, MPI_INT, 1 - rank_in(), 2, MPI_COMM_WORLD, &request);
#ifdef OPEN_MPI                                 // MPICH ends such a program with an error
  static std::vector<char> unwanted(32 << 20);  // more than its receiver's daemon takes in unasked
  MPI_Isend(unwanted.data(), 32 << 20, MPI_BYTE, 1 - rank_in(), 3, MPI_COMM_WORLD, &request);
  MPI_Request_free(&request);
#endif
}

// MPI_Finalize finds these on their receiver's DPU, or on their way there.
MPI_CASE(leftovers_on_dpu) {
#ifdef OPEN_MPI
  static const Ints buffer(kLarge);
  for (int message = 0; message < 20; ++message) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(buffer.data(), kLarge, MPI_INT, 1 - rank_in(), 3, MPI_COMM_WORLD, &request);
    MPI_Request_free(&request);
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
#endif
}

// Four threads in each rank share one communicator, and two of them each tag.
MPI_CASE(threads_share_tags) {
  constexpr int kRounds = 50;
  std::list<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([thread] {
      const int tag = thread % 2;
      for (int round = 0; round < kRounds; ++round) {
        const int count = round % 2 == 0 ? kLarge + round : 1 + round;
        Ints data = message(count, count);
        if (rank_in() == 0) {
          MPI_Send(data.data(), count, MPI_INT, 1, tag, MPI_COMM_WORLD);
          continue;
        }
        data.assign(2 * kLarge, 0);
        MPI_Status status;
        MPI_Request request = MPI_REQUEST_NULL;
        if (round % 3 == 0) {
          MPI_Message matched = MPI_MESSAGE_NULL;
          MPI_Mprobe(0, tag, MPI_COMM_WORLD, &matched, &status);
          MPI_Imrecv(data.data(), count_in(status), MPI_INT, &matched, &request);
        } else {
          MPI_Irecv(data.data(), 2 * kLarge, MPI_INT, round % 5 == 0 ? MPI_ANY_SOURCE : 0, tag,
                    MPI_COMM_WORLD, &request);
        }
        MPI_Wait(&request, &status);
        data.resize(count_in(status));
        EXPECT(data == message(count_in(status), count_in(status)));
      }
    });
  }
}

// Each handle must stay its own while others are open.
MPI_CASE(many_matched_probes) {
  constexpr int kMessages = 8;
  std::vector<Ints> data;
  std::vector<MPI_Request> sends(kMessages, MPI_REQUEST_NULL);
  std::vector<MPI_Message> matched(kMessages, MPI_MESSAGE_NULL);
  for (int i = 0; i < kMessages; ++i) {
    data.push_back(rank_in() == 0 ? message(kLarge, i) : Ints(kLarge));
    if (rank_in() == 0) MPI_Isend(data[i].data(), kLarge, MPI_INT, 1, 0, MPI_COMM_WORLD, &sends[i]);
    if (rank_in() == 1) MPI_Mprobe(0, 0, MPI_COMM_WORLD, &matched[i], MPI_STATUS_IGNORE);
  }
  for (int i = kMessages - 1; i >= 0 && rank_in() == 1; --i) {
    MPI_Mrecv(data[i].data(), kLarge, MPI_INT, &matched[i], MPI_STATUS_IGNORE);
    EXPECT(data[i] == message(kLarge, i));
  }
  MPI_Waitall(kMessages, sends.data(), MPI_STATUSES_IGNORE);
}

// Prints the error with which an exchange of messages ends.
MPI_CASE(messages_until_error) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  const Ints out(kLarge);
  Ints in(kLarge);
  int error = MPI_SUCCESS;
  for (int round = 0; error == MPI_SUCCESS; ++round) {
    error = MPI_Sendrecv(out.data(), kLarge, MPI_INT, 1 - rank_in(), 0, in.data(), kLarge, MPI_INT,
                         1 - rank_in(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (round != 10) continue;
    std::printf("rank %d: running\n", rank_in());
    std::fflush(stdout);
  }
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(error, text, &length);
  std::printf("rank %d: MPI error: %s\n", rank_in(), text);
  // Nobody receives this one, and the job must still end.
  if (rank_in() == 0)
    EXPECT(MPI_Send(out.data(), kLarge, MPI_INT, 1, 0, MPI_COMM_WORLD) != MPI_SUCCESS);
}

// Rank 1 waits for a message that never comes.
MPI_CASE(lone_receive) {
  Ints in(kLarge);
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank_in() == 0) return;
  MPI_Irecv(in.data(), kLarge, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
  std::puts("running");
  std::fflush(stdout);
  wait(&request);
}

}  // namespace dpuo::test
