#pragma once

#include <string>
#include <vector>

#include "client/bench/library.hpp"

namespace dpuo::bench {

// One of kOperationNames or the exchange, with its buffers. Elements are floats, reductions are
// sums, and the root is rank 0.
class Collective {
 public:
  Collective(const std::string& name, size_t block_bytes, MPI_Comm comm = MPI_COMM_WORLD);

  void post(Mode mode);
  void wait(Mode mode);

  // Only for an allgatherv or a bcast.
  void run_blocking();

  void clear();
  // Runs it on cleared buffers, and throws unless every element is right.
  void check(Mode mode);
  // The same for what the last run has left.
  void verify(Mode mode) const;

 private:
  // In the order of kOperationNames.
  enum class Kind {
    alltoall,
    alltoallv,
    allgather,
    allgatherv,
    bcast,
    allreduce,
    reduce,
    reduce_scatter_block,
    gather,
    scatter,
    exchange  // which is not among them
  };

  [[nodiscard]] float expected(size_t index) const;

  std::string name_;
  Kind kind_;
  MPI_Comm comm_;
  int rank_;
  int size_;
  int count_;
  std::vector<int> counts_;
  std::vector<int> offsets_;
  std::vector<float> send_;
  std::vector<float> recv_;
  MPI_Request request_ = MPI_REQUEST_NULL;
  MPI_Request send_request_ = MPI_REQUEST_NULL;  // of the exchange
};

}  // namespace dpuo::bench
