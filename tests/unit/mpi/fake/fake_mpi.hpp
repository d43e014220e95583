#pragma once

#include <deque>
#include <list>
#include <map>

#include "client/mpi/core/host.hpp"
#include "tests/unit/mpi/fake/scheduler.hpp"

namespace dpuo::fake {

// The host port: a plain matcher by MPI's rules, for bytes. It is also the reference, since it
// notes which of the program's sends each receive or probe has found. Messages of two communicators
// overtake each other, and a synchronous one's receive completes some time after its match.
class FakeMpi {
 public:
  // Each rank has handles of its own, as the interposer keeps what it knows of a handle per
  // process.
  enum Context : int { kProgram, kOurs, kSelf, kContexts };
  static MPI_Comm handle_of(Context context, int rank) { return 1 + rank * kContexts + context; }

  // Fills in mpi::host.
  FakeMpi(Scheduler& scheduler, int ranks);
  FakeMpi(const FakeMpi&) = delete;
  FakeMpi& operator=(const FakeMpi&) = delete;

  void list_events(Events& events);
  void delete_attributes();

  // By rank: the program's name for what it is posting.
  std::vector<int> label;
  // The label of the send that a receive has got, and by rank that which the last probe found.
  std::map<int, int> send_of;
  std::vector<int> probed;

 private:
  friend struct Calls;
  struct Message {
    int source;
    int tag;
    int label;
    std::string bytes;
    MPI_Request request;
    bool is_synchronous;
  };
  struct Request {
    int rank;
    bool is_active = true;
    bool is_done = false;
    bool is_freed = false;
    MPI_Status status{};
    std::function<void(MPI_Request)> start;  // of a persistent one
  };
  struct Receive {
    char* buffer;
    int source;
    int tag;
    int label;
    MPI_Request request;
  };
  struct Queues {
    std::list<Receive> posted;
    std::list<Message> unexpected;
  };

  MPI_Request make_request();
  void complete(MPI_Request handle);
  void arrive(MPI_Comm comm, const Message& message);
  void match(const Receive& receive, const Message& message);

  Scheduler& scheduler_;
  int ranks_;
  std::map<MPI_Request, Request> requests_;
  std::map<std::pair<int, MPI_Comm>, std::deque<Message>>
      links_;  // by source, and receiver's handle
  std::map<MPI_Comm, Queues> queues_;
  std::list<std::function<void()>> transfers_;
  std::map<MPI_Message, Message> matched_;
  std::map<MPI_Comm, void*> attributes_;
};

}  // namespace dpuo::fake
