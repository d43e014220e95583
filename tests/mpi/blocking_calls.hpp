#pragma once

#include <array>
#include <string_view>

#include "tests/mpi/support.hpp"

namespace dpuo::test {

// The kinds of call in which a rank may sit while its requests are pending.
inline constexpr std::array<std::string_view, 15> kBlockingCalls{"Barrier",
                                                                 "Allreduce",
                                                                 "Bcast",
                                                                 "Comm_split",
                                                                 "Comm_dup",
                                                                 "Win_fence",
                                                                 "File_open",
                                                                 "Scan",
                                                                 "Exscan",
                                                                 "Comm_create",
                                                                 "Neighbor_allgather",
                                                                 "Sendrecv",
                                                                 "Sendrecv_replace",
                                                                 "Ssend",
                                                                 "Intercomm_merge"};

// One of those, on a communicator of at least two ranks that no wildcard receive listens to.
class BlockingCall {
 public:
  // Collective. It makes what the call needs, so that `make` blocks in nothing else.
  BlockingCall(std::string_view name, MPI_Comm comm);
  BlockingCall(const BlockingCall&) = delete;
  BlockingCall& operator=(const BlockingCall&) = delete;
  ~BlockingCall();

  // Checks its result. A rank other than `root` cannot return from Bcast before `root` has called.
  void make(int root = 0);

 private:
  void reduce();
  void pass_round_ring();
  void make_communicator();

  std::string_view name_;
  MPI_Comm comm_;
  int rank_;
  int size_;
  int* exposed_ = nullptr;
  MPI_Win window_ = MPI_WIN_NULL;
};

}  // namespace dpuo::test
