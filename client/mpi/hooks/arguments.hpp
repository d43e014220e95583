#pragma once

#include "client/mpi/core/communicator.hpp"

// Each gives nothing for MPI_PROC_NULL, and for what the host MPI should refuse.
namespace dpuo::mpi {

inline std::optional<Envelope> destination_of(const Communicator& comm, int peer, int tag) {
  if (!comm.has(peer) || tag < 0 || tag > comm.runtime.facts.largest_tag) return std::nullopt;
  return Envelope{peer, tag};
}

inline std::optional<Envelope> pattern_of(const Communicator& comm, int source, int tag) {
  const bool any_source = source == MPI_ANY_SOURCE;
  const bool any_tag = tag == MPI_ANY_TAG;
  if (!destination_of(comm, any_source ? 0 : source, any_tag ? 0 : tag)) return std::nullopt;
  return Envelope{any_source ? Envelope::kAny : source, any_tag ? Envelope::kAny : tag};
}

// Whether a blocking call may stay inside the host MPI: no other thread can post between it and our
// count.
inline bool may_block(const Communicator& comm) {
  return !comm.runtime.facts.threaded || !comm.has_notes;
}

}  // namespace dpuo::mpi
