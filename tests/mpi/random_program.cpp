// Usage: random_program SEED ROUNDS FILE_PREFIX [PAUSE]
//
// Runs a program that the seed determines, and writes each collective's result to FILE_PREFIX.RANK.
// The files must be the same with offload and without. Rank 0 prints how many calls, over all
// ranks, qualify for the DPU under min-size=4K,blocking=on. Before round PAUSE it waits for the
// file FILE_PREFIX.go.
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <list>

#include "tests/mpi/random_collective.hpp"

namespace dpuo::test {
namespace {

constexpr size_t kMinSize = 4096;

void pause_until(const std::string& file) {
  std::puts("paused");
  std::fflush(stdout);
  while (access(file.c_str(), F_OK) != 0) usleep(10'000);
}

class Program {
 public:
  Program(uint64_t seed, FILE* results)
      : shared_(seed), own_(~seed + rank_in()), results_(results) {}

  void run_round(int round) {
    if (comms_.size() < 6 && shared_.one_in(2)) add_communicator();
    const bool blocking = shared_.one_in(5);
    std::list<RandomCollective> calls;
    std::vector<std::deque<RandomCollective*>> queues(blocking ? 1 : comms_.size());
    for (int left = 1 + shared_.below(12); left > 0; --left) {
      const int which = shared_.below(comms_.size());
      const uint64_t seed = shared_.next();
      if (comms_[which] == MPI_COMM_NULL) continue;
      RandomCollective& call = calls.emplace_back(seed, comms_[which]);
      queues[blocking ? 0 : which].push_back(&call);
      if (call.reaches(kMinSize)) ++qualifying_;
    }

    // Each rank interleaves the communicators in its own way, amid messages around a ring.
    const Ints outgoing(1 + shared_.below(30'000), round);
    Ints incoming(outgoing.size(), -1);
    const int count = static_cast<int>(outgoing.size());
    std::vector<MPI_Request> requests(2);
    MPI_Irecv(incoming.data(), count, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
              &requests[0]);
    for (size_t left = calls.size(); left > 0;) {
      auto& queue = queues[own_.below(queues.size())];
      if (queue.empty()) continue;
      queue.front()->start(blocking ? nullptr : &requests.emplace_back());
      queue.pop_front();
      --left;
    }
    MPI_Issend(outgoing.data(), count, MPI_INT, (rank_in() + 1) % size_of(), round, MPI_COMM_WORLD,
               &requests[1]);
    own_.shuffle(requests);
    complete_all(requests, own_.below(kCompletionMethods));
    EXPECT(incoming == outgoing);

    for (const RandomCollective& call : calls)
      std::fprintf(results_, "round %d: %s\n", round, call.describe().c_str());
    if (comms_.size() > 1 && shared_.one_in(3))
      free_communicator(1 + shared_.below(comms_.size() - 1));
  }

  void run_persistent(int round) {
    MPI_Comm comm = comms_[shared_.below(comms_.size())];
    const uint64_t seed = shared_.next();
    if (comm == MPI_COMM_NULL || FIND_PERSISTENT(Bcast) == nullptr) return;
#if defined(MPICH) && MPICH_NUMVERSION < 40100000
    // MPICH 4.0 itself, the reference, aborts when it frees such a request with a derived type.
    RandomCollective call(seed, comm, RandomCollective::Types::predefined);
#else
    RandomCollective call(seed, comm);
#endif
    MPI_Request request = MPI_REQUEST_NULL;
    call.prepare(&request);
    for (int start = 0; start < (call.can_restart() ? 3 : 1); ++start) {
      if (call.can_restart()) call.refill();
      MPI_Start(&request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      if (call.reaches(kMinSize)) ++qualifying_;
      std::fprintf(results_, "round %d, persistent: %s\n", round, call.describe().c_str());
    }
    MPI_Request_free(&request);
    call.free_types();
  }

  long finish() {
    while (comms_.size() > 1) free_communicator(1);
    MPI_Allreduce(MPI_IN_PLACE, &qualifying_, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    return qualifying_;
  }

 private:
  void add_communicator() {
    MPI_Comm parent = comms_[shared_.below(comms_.size())];
    const int how = shared_.below(5);
    MPI_Comm& made = comms_.emplace_back(MPI_COMM_NULL);
    if (parent == MPI_COMM_NULL) return;
    const int size = size_of(parent);
    const int periodic = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    if (how == 0) MPI_Comm_dup(parent, &made);
    if (how == 1) MPI_Comm_idup(parent, &made, &request);
    if (how == 2) MPI_Comm_split(parent, own_.below(2), own_.below(100), &made);
    if (how == 3)
      MPI_Comm_split(parent, own_.one_in(4) ? MPI_UNDEFINED : 0, own_.below(100), &made);
    if (how == 4) MPI_Cart_create(parent, 1, &size, &periodic, 0, &made);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }

  void free_communicator(int index) {
    if (comms_[index] != MPI_COMM_NULL) MPI_Comm_free(&comms_[index]);
    comms_.erase(comms_.begin() + index);
  }

  Random shared_;
  Random own_;
  FILE* results_;
  std::vector<MPI_Comm> comms_{MPI_COMM_WORLD};
  long qualifying_ = 0;
};

}  // namespace
}  // namespace dpuo::test

int main(int argc, char** argv) {
  using namespace dpuo::test;
  MPI_Init(&argc, &argv);
  EXPECT(argc == 4 || argc == 5);
  FILE* results = std::fopen((argv[3] + ("." + std::to_string(rank_in()))).c_str(), "w");
  EXPECT(results != nullptr);
  Program program(std::strtoull(argv[1], nullptr, 10), results);
  for (int round = 0; round < std::strtol(argv[2], nullptr, 10); ++round) {
    if (argc == 5 && round == std::strtol(argv[4], nullptr, 10))
      pause_until(argv[3] + std::string(".go"));
    program.run_round(round);
    program.run_persistent(round);
  }
  const long qualifying = program.finish();
  EXPECT(std::fclose(results) == 0);
  if (rank_in() == 0) std::printf("%ld calls qualify on %d ranks\n", qualifying, size_of());
  MPI_Finalize();
}
