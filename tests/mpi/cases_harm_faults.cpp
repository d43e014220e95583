// Programs whose ranks sit in blocking calls when a DPU fails. The test makes the file FAULT_SIGN
// once it has struck.
#include <unistd.h>

#include "tests/mpi/blocking_calls.hpp"
#include "tests/mpi/random.hpp"

namespace dpuo::test {
namespace {

bool has_struck() {
  const char* sign = std::getenv("FAULT_SIGN");
  return sign == nullptr || access(sign, F_OK) == 0;
}

void say_ready() {
  std::printf("rank %d: ready\n", rank_in());
  std::fflush(stdout);
}

// A collective, and a message round the ring.
class Traffic {
 public:
  Traffic(MPI_Comm comm, int count, int salt)
      : exchange_(comm, count, salt), out_(message(count, salt)), in_(count) {
    const int rank = rank_in(comm);
    const int size = size_of(comm);
    MPI_Irecv(in_.data(), count, MPI_INT, salt % 3 == 0 ? MPI_ANY_SOURCE : (rank + size - 1) % size,
              kTag, comm, requests_.data());
    MPI_Isend(out_.data(), count, MPI_INT, (rank + 1) % size, kTag, comm, &requests_[1]);
    exchange_.post(&requests_[2]);
  }

  void finish(int method) {
    complete_all(requests_, method);
    EXPECT(exchange_.arrived() && in_ == out_);
  }

 private:
  static constexpr int kTag = 7;  // not one of BlockingCall's

  Exchange exchange_;
  Ints out_;
  Ints in_;
  std::vector<MPI_Request> requests_ = std::vector<MPI_Request>(3);
};

// Rank R and the one half a world further are a pair, and each pair has another call. One of the
// two posts and enters it. Only after the fault does the other post, and it needs its data to
// follow.
void sit_through_fault(int sitter) {
  const int pairs = size_of() / 2;
  const std::string_view name = kBlockingCalls.at(rank_in() % pairs);
  MPI_Comm pair = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank_in() % pairs, 0, &pair);
  {
    BlockingCall call(name, pair);
    if (rank_in(pair) == sitter) {
      Traffic traffic(pair, kMebibyte, 1);
      say_ready();
      call.make(1 - sitter);
      traffic.finish(0);
      std::printf("came through %s\n", name.data());
      std::fflush(stdout);
    } else {
      say_ready();
      while (!has_struck()) usleep(10'000);
      Traffic(pair, kMebibyte, 1).finish(0);
      call.make(1 - sitter);
    }
  }
  MPI_Comm_free(&pair);
}

MPI_CASE(first_half_sits_through_fault) {
  sit_through_fault(0);
}

MPI_CASE(second_half_sits_through_fault) {
  sit_through_fault(1);
}

// Goes on until a little after the fault. In each round some ranks wait before a blocking call and
// some after it. Communicators are short-lived, so that the default settings keep using the DPUs.
MPI_CASE(blocking_calls_until_fault) {
  const char* seed = std::getenv("FAULT_SEED");
  Random shared(seed == nullptr ? 1 : std::strtoull(seed, nullptr, 10));
  Random own(shared.next() + rank_in());
  for (int salt = 0, rounds_left = 3; rounds_left > 0; ++salt) {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    for (int turn = shared.below(3); turn >= 0; --turn) {
      BlockingCall call(kBlockingCalls.at(shared.below(kBlockingCalls.size())), MPI_COMM_WORLD);
      if (own.one_in(2)) usleep(own.below(5000));
      Traffic traffic(comm, kLarge << shared.below(4), salt);
      const bool waits_first = own.one_in(2);
      if (own.one_in(2)) usleep(own.below(5000));
      if (waits_first) traffic.finish(own.below(kCompletionMethods));
      call.make(shared.below(size_of()));
      if (!waits_first) traffic.finish(own.below(kCompletionMethods));
    }
    MPI_Comm_free(&comm);
    if (salt == 0) say_ready();
    int struck = has_struck() ? 1 : 0;
    MPI_Bcast(&struck, 1, MPI_INT, 0, MPI_COMM_WORLD);
    rounds_left -= struck;
  }
}

}  // namespace
}  // namespace dpuo::test
