#pragma once

#include "client/mpi/policy/communicator.hpp"

// Probes that give the true length of an offloaded message. They throw, or return the host's error.
namespace dpuo::mpi {

// Whether only the message's contents can tell its length.
bool looks_like_marker(Communicator& comm, const MPI_Status& status);

int probe_once(Communicator& comm, const Envelope& pattern, int* found, MPI_Status& status);
int match_once(Communicator& comm, const Envelope& pattern, int* found, MPI_Message* message,
               MPI_Status& status);

// Starts to receive a message that match_once() has noted, and sets its handle to null.
ActivityPtr receive_probed(const Requests::Probed& probed, const Transfer& receive, Form form,
                           MPI_Message* message);

}  // namespace dpuo::mpi
