#include "client/mpi/collectives/small_blocks.hpp"

namespace dpuo::mpi {

SmallBlocks::SmallBlocks(Call& call, Communicator& comm) {
  trim(call, comm, call.send, send_);
  trim(call, comm, call.recv, recv_);
}

void SmallBlocks::trim(const Call& call, Communicator& comm, Buffer& buffer, Arrays& arrays) {
  // Open MPI compares the two counts of a rank that has neighbours on one side only.
  if (buffer.blocks == 0 && call.traits().recv == Shape::each_neighbor) buffer.count = 0;
  if (buffer.blocks == 0) return;
  if (!buffer.counts.exists()) {
    if (is_large_block(call, comm, buffer, 0)) buffer.count = 0;
    return;
  }
  for (int block = 0; block < buffer.blocks; ++block) {
    arrays.wide.push_back(is_large_block(call, comm, buffer, block) ? 0 : buffer.counts[block]);
  }
  if (!buffer.counts.wide()) arrays.narrow.assign(arrays.wide.begin(), arrays.wide.end());
  buffer.counts =
      buffer.counts.wide() ? Numbers(arrays.wide.data()) : Numbers(arrays.narrow.data());
  if (!buffer.has_types) return;
  // A Fortran binding's array lasts only for the call.
  arrays.types.assign(buffer.types, buffer.types + buffer.blocks);
  buffer.types = arrays.types.data();
}

}  // namespace dpuo::mpi
