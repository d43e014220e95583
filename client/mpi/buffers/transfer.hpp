#pragma once

#include "client/mpi/buffers/view.hpp"
#include "client/mpi/core/communicator.hpp"

namespace dpuo::mpi {

// A send or a receive, as the program gave it.
struct Transfer {
  Transfer(Communicator& on, Datatypes& datatypes, const void* address, int64_t elements,
           MPI_Datatype element, Envelope to_or_from);

  // The same, which may outlive the call, whatever the program frees.
  [[nodiscard]] Transfer kept() const;

  // The first elements, as many as hold `length` bytes.
  [[nodiscard]] Region region(uint64_t length) const;
  // Whether it is device memory that the host MPI cannot take.
  [[nodiscard]] bool needs_staging() const;
  // Starts one end of a message for the first `length` bytes. `peer` is a world rank.
  // Sets `is_served` if this rank's thread has to pack them.
  RunPtr start(Kind kind, uint32_t peer, const OperationId& id, uint64_t length,
               bool& is_served) const;

  Communicator* comm;
  void* buffer;
  int64_t count;
  const Datatype* type;  // null for arguments that the host MPI should refuse
  uint64_t bytes = 0;
  Envelope envelope;

 private:
  std::shared_ptr<Communicator> kept_comm_;
  std::shared_ptr<const Datatype> kept_type_;
};

}  // namespace dpuo::mpi
