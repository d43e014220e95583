#pragma once

#include "client/mpi/policy/communicator.hpp"

// Sends and receives that have valid arguments and need more than the host MPI's own call.
namespace dpuo::mpi {

// Whether a message from this source may be a marker.
bool may_be_marker(Communicator& comm, int source);

Route route_of(const Transfer& send, SendMode mode);

// Whether a receive needs a Receiver rather than a Watch.
bool needs_receiver(const Transfer& receive);

// These two choose the way, and give a request for the program. They throw, or return the host's
// error.
int post_send(const Transfer& send, SendMode mode, Form form, MPI_Request* request);
int post_receive(const Transfer& receive, Form form, MPI_Request* request);

// Counts a small receive that the host MPI has taken, under the communicator's lock.
Watch watch_of(const Transfer& receive);

// Makes a persistent request of the host MPI ours.
void adopt_send(MPI_Request handle, const Transfer& send, SendMode mode);
void adopt_receive(MPI_Request handle, const Transfer& receive);

// For a receive that the host MPI has completed in the program's buffer. If that was a marker, gets
// the payload and corrects the status. Returns an error that has not been raised.
int fetch_if_marker(const Transfer& receive, Form form, MPI_Status& status);

// MPI_Sendrecv and its relatives. Either may be absent, for MPI_PROC_NULL. If `replaces`, they
// share one buffer.
ActivityPtr start_exchange(Communicator& comm, const std::optional<Transfer>& send,
                           const std::optional<Transfer>& receive, bool replaces, Form form);

// For the observer.
void describe_traffic(const Transfer& send, SendMode mode);
void describe_traffic(const Transfer& receive);

}  // namespace dpuo::mpi
