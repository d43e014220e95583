#pragma once

#include <cstdint>
#include <optional>

#include "common/operation/operation.hpp"

namespace dpuo::mpi {

class Communicator;

// After a failure, moves a series of collectives from Redo to the host MPI's own, which is faster.
// A series is a communicator's calls, or the starts of one persistent request.
//
// Each rank tells all others a number that it will not pass before it has heard from them. The
// highest number is the first call that the host MPI gets.
class Handover {
 public:
  static constexpr uint64_t kCommunicator = UINT64_MAX;

  // `series` is kCommunicator, or the sequence number of the call that made the request.
  Handover(Communicator& comm, uint64_t series) : comm_(comm), series_(series) {}

  // `next` is the number of this rank's next call. Only the first announcement counts.
  void announce(uint64_t next);
  // Whether the host MPI gets this call. It waits only if this rank is far ahead of another.
  bool gives_to_host(uint64_t number);

 private:
  [[nodiscard]] OperationId id() const;
  // Returns the world rank of a member that has yet to be heard.
  std::optional<uint32_t> listen();

  Communicator& comm_;
  uint64_t series_;
  std::optional<uint64_t> own_limit_;
  uint64_t highest_ = 0;
  size_t heard_ = 0;
};

}  // namespace dpuo::mpi
