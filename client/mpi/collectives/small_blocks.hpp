#pragma once

#include "client/mpi/collectives/call.hpp"

namespace dpuo::mpi {

// The host MPI's share of a pairwise collective: the call without the blocks that the DPU moves.
// All ranks make it, since none can know whether others have small blocks. It owns the arrays that
// the two buffers point to.
class SmallBlocks {
 public:
  // Changes the call's buffers.
  SmallBlocks(Call& call, Communicator& comm);

 private:
  struct Arrays {
    // The counts, in the width that the program used.
    std::vector<int> narrow;
    std::vector<int64_t> wide;
    std::vector<MPI_Datatype> types;
  };

  static void trim(const Call& call, Communicator& comm, Buffer& buffer, Arrays& arrays);

  Arrays send_;
  Arrays recv_;
};

}  // namespace dpuo::mpi
