// Programs that go on through a failure of the DPUs, and ranks that disagree on a size.
#include <unistd.h>

#include <algorithm>
#include <list>
#include <string>

#include "tests/mpi/support.hpp"

namespace dpuo::test {
namespace {

// Tells the test that it may strike, and waits outside MPI until it has.
void pause_for_fault() {
  std::printf("rank %d: ready\n", rank_in());
  std::fflush(stdout);
  const char* sign = std::getenv("FAULT_SIGN");
  while (sign != nullptr && access(sign, F_OK) != 0) usleep(10'000);
}

// One of each shape of operation, with inputs that change as soon as MPI allows.
class Round {
 public:
  explicit Round(int salt)
      : salt_(salt),
        exchange_(MPI_COMM_WORLD, kLarge, salt),
        sums_(kLarge, salt + rank_in()),
        spread_(rank_in() == root() ? message(kLarge, salt) : Ints(kLarge)),
        outgoing_(message(kLarge, salt + rank_in())),
        incoming_(kLarge),
        swapped_(exchange_.send()),
        counts_(size_of(), kLarge) {
    for (int peer = 0; peer < size_of(); ++peer) places_.push_back(peer * kLarge);
  }

  void post() {
    exchange_.post(&requests_.emplace_back());
    MPI_Iallreduce(MPI_IN_PLACE, sums_.data(), kLarge, MPI_INT, MPI_SUM, MPI_COMM_WORLD,
                   &requests_.emplace_back());
    MPI_Ibcast(spread_.data(), kLarge, MPI_INT, root(), MPI_COMM_WORLD, &requests_.emplace_back());
    MPI_Ialltoallv(MPI_IN_PLACE, nullptr, nullptr, MPI_INT, swapped_.data(), counts_.data(),
                   places_.data(), MPI_INT, MPI_COMM_WORLD, &requests_.emplace_back());
    MPI_Irecv(incoming_.data(), kLarge, MPI_INT, salt_ % 2 == 0 ? before() : MPI_ANY_SOURCE, salt_,
              MPI_COMM_WORLD, &requests_.emplace_back());
    MPI_Isend(outgoing_.data(), kLarge, MPI_INT, (rank_in() + 1) % size_of(), salt_, MPI_COMM_WORLD,
              &requests_.emplace_back());
  }

  void finish() {
    complete_all(requests_, salt_ % kCompletionMethods);
    const int size = size_of();
    EXPECT(exchange_.arrived());
    EXPECT(exchange_.arrived(swapped_.data()));
    EXPECT(sums_ == Ints(kLarge, size * salt_ + size * (size - 1) / 2));
    EXPECT(spread_ == message(kLarge, salt_));
    EXPECT(incoming_ == message(kLarge, salt_ + before()));
    for (Ints* input : {&sums_, &spread_, &outgoing_, &swapped_}) std::ranges::fill(*input, -1);
  }

 private:
  [[nodiscard]] int root() const { return salt_ % size_of(); }
  static int before() { return (rank_in() + size_of() - 1) % size_of(); }

  int salt_;
  Exchange exchange_;
  Ints sums_;
  Ints spread_;
  Ints outgoing_;
  Ints incoming_;
  Ints swapped_;
  Ints counts_;
  Ints places_;
  std::vector<MPI_Request> requests_;
};

void run_rounds(int first, int count) {
  for (int salt = first; salt < first + count; ++salt) {
    Round round(salt);
    round.post();
    round.finish();
  }
}

// A ring of messages and a reduction, as persistent requests.
class Persistent {
 public:
  Persistent() {
    MPI_Recv_init(incoming_.data(), kLarge, MPI_INT, (rank_in() + 1) % size_of(), kTag,
                  MPI_COMM_WORLD, requests_.data());
    MPI_Send_init(outgoing_.data(), kLarge, MPI_INT, (rank_in() + size_of() - 1) % size_of(), kTag,
                  MPI_COMM_WORLD, &requests_[1]);
    PERSISTENT(Allreduce)
    (outgoing_.data(), largest_.data(), kLarge, MPI_INT, MPI_MAX, MPI_COMM_WORLD, MPI_INFO_NULL,
     &requests_[2]);
  }
  Persistent(const Persistent&) = delete;
  Persistent& operator=(const Persistent&) = delete;
  ~Persistent() {
    for (MPI_Request& request : requests_) MPI_Request_free(&request);
  }

  void run(int salt) {
    std::ranges::fill(outgoing_, salt + rank_in());
    MPI_Startall(3, requests_.data());
    MPI_Waitall(3, requests_.data(), MPI_STATUSES_IGNORE);
    EXPECT(incoming_ == Ints(kLarge, salt + (rank_in() + 1) % size_of()));
    EXPECT(largest_ == Ints(kLarge, salt + size_of() - 1));
  }

 private:
  static constexpr int kTag = 30'000;
  Ints outgoing_ = Ints(kLarge);
  Ints incoming_ = Ints(kLarge);
  Ints largest_ = Ints(kLarge);
  std::vector<MPI_Request> requests_{3, MPI_REQUEST_NULL};
};

// Rank 0 is the root, and gives the other size. Prints each rank's outcome.
void broadcast_unequal(int root_bytes, int other_bytes) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  std::vector<char> data(std::max(root_bytes, other_bytes), rank_in() == 0 ? 42 : 0);
  MPI_Request request = MPI_REQUEST_NULL;
  int error = MPI_Ibcast(data.data(), rank_in() == 0 ? root_bytes : other_bytes, MPI_BYTE, 0,
                         MPI_COMM_WORLD, &request);
  if (error == MPI_SUCCESS) error = MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT(error != MPI_SUCCESS || data[std::min(root_bytes, other_bytes) - 1] == 42);
  std::printf("rank %d: %s\n", rank_in(), error == MPI_SUCCESS ? "delivered" : "refused");
  std::fflush(stdout);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
  MPI_Comm fresh = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &fresh);
  Exchange(fresh, kLarge).run();
  MPI_Comm_free(&fresh);
  run_rounds(0, 8);
}

}  // namespace

MPI_CASE(fault_while_idle) {
  Persistent persistent;
  run_rounds(0, 1);
  persistent.run(0);
  MPI_Barrier(MPI_COMM_WORLD);
  pause_for_fault();
  for (int salt = 1; salt < 21; ++salt) {
    run_rounds(salt, 1);
    persistent.run(salt);
  }
}

// Rank 0 has posted more than it may run ahead, and the others nothing.
MPI_CASE(fault_while_posted) {
  std::list<Round> rounds;
  if (rank_in() != 0) pause_for_fault();
  for (int salt = 0; salt < 8; ++salt) rounds.emplace_back(salt).post();
  if (rank_in() == 0) pause_for_fault();
  for (Round& round : rounds) round.finish();
  run_rounds(8, 8);
}

// The send has ended, and only a copy of it is left.
MPI_CASE(fault_after_send) {
  Ints data = message(kLarge, rank_in());
  if (rank_in() == 0) {
    MPI_Send(data.data(), kLarge, MPI_INT, 1, 0, MPI_COMM_WORLD);
    std::ranges::fill(data, -1);
  }
  pause_for_fault();
  if (rank_in() == 0) MPI_Recv(nullptr, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank_in() != 1) return;
  MPI_Recv(data.data(), kLarge, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  EXPECT(data == message(kLarge, 0));
  MPI_Send(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
}

// The fault comes at any moment.
MPI_CASE(fault_while_busy) {
  Persistent persistent;
  const char* sign = std::getenv("FAULT_SIGN");
  for (int salt = 0, rounds_left = 20; rounds_left > 0; salt = (salt + 1) % 1000) {
    run_rounds(salt, 1);
    persistent.run(salt);
    if (salt == 0) std::printf("rank %d: ready\n", rank_in());
    std::fflush(stdout);
    int struck = sign == nullptr || access(sign, F_OK) == 0 ? 1 : 0;
    MPI_Allreduce(MPI_IN_PLACE, &struck, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    rounds_left -= struck;
  }
}

MPI_CASE(both_sizes_large) {
  broadcast_unequal(100'000, 1'000'000);
}

MPI_CASE(root_size_small) {
  broadcast_unequal(1000, 1'000'000);
}

MPI_CASE(root_size_large) {
  broadcast_unequal(1'000'000, 1000);
}

// The others end their parts without the last rank, which shares a node with one of them.
MPI_CASE(last_size_small) {
  Ints data(kLarge);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibcast(data.data(), rank_in() + 1 < size_of() ? kLarge : 1, MPI_INT, 0, MPI_COMM_WORLD,
             &request);
  wait(&request);
}

// The last rank posts only once all others are done, and have reused their buffers.
MPI_CASE(broadcast_without_late_rank) {
  const int last = size_of() - 1;
  Ints data(kLarge, rank_in() == 0 ? 7 : 0);
  for (int other = 0; rank_in() == last && other < last; ++other) {
    MPI_Recv(nullptr, 0, MPI_INT, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  if (rank_in() == last) sleep(3);  // long enough to be reminded
  MPI_Bcast(data.data(), kLarge, MPI_INT, 0, MPI_COMM_WORLD);
  EXPECT(data == Ints(kLarge, 7));
  std::ranges::fill(data, 0);
  if (rank_in() != last) MPI_Send(nullptr, 0, MPI_INT, last, 0, MPI_COMM_WORLD);
}

// Rank 1 expects a large block that rank 0 does not send, and both have another that matches.
MPI_CASE(block_never_sent) {
  const Ints out(kLarge);
  Ints in(kLarge);
  const Ints places(size_of(), 0);
  Ints sends = places;
  Ints receives = places;
  if (rank_in() < 2) receives[1 - rank_in()] = kLarge;
  if (rank_in() == 1) sends[0] = kLarge;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ialltoallv(out.data(), sends.data(), places.data(), MPI_INT, in.data(), receives.data(),
                 places.data(), MPI_INT, MPI_COMM_WORLD, &request);
  wait(&request);
}

// Only the root makes the first call, which is refused.
MPI_CASE(refused_on_one_rank) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  Ints data(kLarge);
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank_in() == 0) {
    EXPECT(MPI_Ibcast(data.data(), -1, MPI_INT, 0, MPI_COMM_WORLD, &request) != MPI_SUCCESS);
  }
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
  run_rounds(0, 1);
}

// The root's buffer is too short even for its own block.
MPI_CASE(gather_truncated_at_root) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  const Ints own(10);
  Ints all(own.size() * size_of());
  const int error = MPI_Gather(own.data(), 10, MPI_INT, all.data(), 1, MPI_INT, 0, MPI_COMM_WORLD);
  EXPECT(rank_in() != 0 || error != MPI_SUCCESS);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
  run_rounds(0, 1);
}

MPI_CASE(host_persistent_among_ours) {
  std::vector<MPI_Request> requests(2);
  PERSISTENT(Barrier)(MPI_COMM_WORLD, MPI_INFO_NULL, requests.data());
  for (int salt = 0; salt < 2; ++salt) {
    Exchange data(MPI_COMM_WORLD, kLarge, salt);
    MPI_Start(requests.data());
    data.post(&requests[1]);
    EXPECT(MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE) == MPI_SUCCESS);
    EXPECT(data.arrived() && requests[0] != MPI_REQUEST_NULL);
  }
  MPI_Request_free(requests.data());
}

// A rank that is asked about a call which it has yet to make.
MPI_CASE(late_to_collective) {
  if (rank_in() == 0) sleep(4);
  run_rounds(0, 2);
}

}  // namespace dpuo::test
