#pragma once

#include "client/mpi/buffers/buffer.hpp"
#include "client/mpi/policy/communicator.hpp"
#include "client/mpi/report/observer.hpp"

namespace dpuo::mpi {

// A collective as the program called it.
struct Call {
  Kind kind;
  MPI_Comm comm;
  Buffer send;
  Buffer recv;
  int root = 0;
  MPI_Op op = MPI_OP_NULL;
  Form form = Form::non_blocking;

  [[nodiscard]] const Traits& traits() const { return traits_of(kind); }
  [[nodiscard]] bool is_in_place() const {
    return (send.base == MPI_IN_PLACE && send.is_used) ||
           (recv.base == MPI_IN_PLACE && recv.is_used);
  }
};

struct Choice {
  Route route;
  Communicator* comm = nullptr;  // null if the call must reach the host MPI just as it is
  uint64_t sequence = 0;
  // A pairwise kind in which some rank may be using the DPU. Every rank then makes the host MPI's
  // call too, for its small blocks.
  bool is_split = false;
  Communicator* refusable_on = nullptr;  // of an invalid call that has taken a sequence number
};

// Works out which blocks this rank reads and writes, and where the call runs.
Choice choose_route(Call& call);

// What a call with these roles sends to other nodes, if it takes `route`.
Traffic traffic_of(const Call& call, Communicator& comm, Route route);

// In a split call: whether this block is the DPU's.
bool is_large_block(const Call& call, Communicator& comm, const Buffer& buffer, int block);

}  // namespace dpuo::mpi
