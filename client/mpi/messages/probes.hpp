#pragma once

#include "client/mpi/messages/messages.hpp"

namespace dpuo::mpi {

// Probes that give the true length of an offloaded message, under the runtime's lock. They take
// nothing out of the host MPI's queue that the program does not. An empty message counts as not yet
// there until its note is known.
class Probes {
 public:
  // A message that a matched probe has given the program, and that its receive must ask us about.
  struct Matched {
    Communicator* comm;
    std::shared_ptr<Communicator> kept;
    Note note;
  };

  explicit Probes(Inbox& inbox) : inbox_(inbox) {}

  // These two return the host MPI's result.
  int look(Communicator& comm, const Envelope& pattern, int* found, MPI_Status& status);
  int match(Communicator& comm, const Envelope& pattern, int* found, MPI_Message* message,
            MPI_Status& status);

  const Matched* find(MPI_Message message) const;
  // For a message that find() knows. `receive` has a datatype.
  Posted receive(const Transfer& receive, Form form, MPI_Message* message);
  void clear() { matched_.clear(); }

 private:
  int look(Communicator& comm, const Envelope& pattern, int* found, MPI_Status& status, Note& note);

  Inbox& inbox_;
  std::unordered_map<MPI_Message, Matched> matched_;
};

}  // namespace dpuo::mpi
