#pragma once

#include "client/mpi/buffers/region.hpp"
#include "client/mpi/policy/call.hpp"

namespace dpuo::mpi {

// The host MPI's share of a pairwise collective: the call without the blocks that the DPU moves.
// All ranks make it, since none can know whether others have small blocks. It owns the arrays that
// the two buffers point to.
//
// An all-to-all is never in place here: Open MPI 4 loses count of its collectives on a rank whose
// in-place MPI_Ialltoallv is empty.
class SmallBlocks {
 public:
  // Changes the call's buffers.
  SmallBlocks(Call& call, Communicator& comm, bool leaves_out_large);

  // Before each start: fills the copy that stands in for an in-place buffer.
  void load();

 private:
  // Holds counts or displacements in the width that the program used.
  class Array {
   public:
    void reset(int size, bool wide);
    void set(int index, int64_t value);
    [[nodiscard]] Numbers numbers() const;

   private:
    std::vector<int> narrow_;
    std::vector<int64_t> wide_;
  };
  struct Arrays {
    Array counts;
    Array displacements;
    std::vector<MPI_Datatype> types;
  };

  Buffer packed_copy(const Buffer& buffer, Datatypes& datatypes);

  Arrays send_;
  Arrays recv_;
  Arrays copy_;
  Region copied_;
  std::vector<char> packed_;
  std::optional<OwnedType> packed_type_;
};

}  // namespace dpuo::mpi
