#pragma once

#include "client/mpi/buffers/buffer.hpp"
#include "client/mpi/buffers/datatype.hpp"
#include "client/mpi/core/communicator.hpp"
#include "client/mpi/core/stopwatch.hpp"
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
  Datatypes* datatypes = nullptr;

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
  bool synchronises = false;             // so the communicator's routes may be reviewed in it

  // If the communicator's table has counted it:
  std::optional<policy::SeriesKey> key;
  uint64_t bytes = 0;
  policy::Series* series = nullptr;  // null if its times say nothing of its route
  bool follows_table = false;        // a persistent request that asks the table at each start
};

// Works out which blocks this rank reads and writes, and where the call runs.
Choice choose_route(Call& call);

// Where the table has such a call now.
Route route_in_table(const Choice& choice);
SamplePtr sample_of(const Choice& choice);

// Lets the members change their table, if that is due. All call it after the same blocking
// collective of the program, which has already made each wait for the others. Not under the
// runtime's lock.
void review_routes(Communicator& comm);

// What a call with these roles sends to other nodes, if it takes `route`.
Traffic traffic_of(const Call& call, Communicator& comm, Route route);

// In a split call: whether this block is the DPU's.
bool is_large_block(const Call& call, Communicator& comm, const Buffer& buffer, int block);

}  // namespace dpuo::mpi
