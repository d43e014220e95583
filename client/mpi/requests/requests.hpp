#pragma once

#include <deque>
#include <functional>
#include <list>
#include <unordered_set>

#include "client/mpi/buffers/transfer.hpp"
#include "client/mpi/requests/activity.hpp"
#include "client/mpi/requests/inbox.hpp"

namespace dpuo::mpi {

// A receive that is too small for the DPU, and so is the host MPI's own request. We only look at
// its outcome: to count its message, and in case that was a marker after all.
struct Watch {
  Transfer transfer;
  uint64_t place = 0;  // see Inbox
  bool cancelling = false;
};

// What we keep for one of the program's requests.
struct Entry {
  // An activity appears to the host MPI as a generalized request, so it mixes with the host's own
  // in any Wait or Test call. A persistent request is swapped for it during those calls.
  void run(ActivityPtr started);
  // Completes the stand-in if the activity has ended.
  void advance();

  std::optional<Watch> watch;
  ActivityPtr activity;
  MPI_Request stand_in = MPI_REQUEST_NULL;
  MPI_Status* stand_in_status = nullptr;  // null once the stand-in is complete
  // Of a persistent request: starts an activity, or the host's request with or without a watch.
  std::function<int(Entry&, MPI_Request*)> start;
  // A thread is completing it. Whoever else finds its handle has a new request that reuses it.
  bool claimed = false;
};

// The program's requests that concern us, by handle. No MPI call is made under its lock.
class Requests {
 public:
  Requests(MPI_Comm idle_comm, bool threaded) : idle_comm_(idle_comm), mutex_(threaded) {}

  MPI_Request add(ActivityPtr started);
  void add_watch(MPI_Request handle, Watch watch);
  void add_persistent(MPI_Request handle, std::function<int(Entry&, MPI_Request*)> start);
  // For an activity that a persistent request has started.
  void run(Entry& entry, ActivityPtr started);

  // Persistent requests that the host MPI runs alone, which are mostly collectives.
  void add_foreign(MPI_Request handle);
  std::vector<int> places_of_foreign(int count, const MPI_Request* requests);

  // MPI_Start, MPI_Cancel and MPI_Request_free, for any request.
  int start(MPI_Request* request);
  int cancel(MPI_Request* request);
  int free(MPI_Request* request);

  // Activities that the program is not asking about, but that others wait for: receives that have
  // yet to see their marker, and freed requests. Each call polls one.
  [[nodiscard]] bool has_background() const { return background_size_ != 0; }
  void poll_background() {
    if (has_background()) poll_next();
  }
  // Before a call that may stay in the host MPI, while other ranks wait for what these have lost.
  void poll_all_background() {
    for (size_t left = background_size_; left > 0; --left) poll_background();
  }
  void add_to_background(const ActivityPtr& activity);
  // A freed receive has no Wait, so it must be whole when a later message or a barrier suggests so.
  void settle_freed() {
    if (abandoned_ != 0) wait_for_freed();
  }

  // Polls an activity to its end, and keeps all other traffic moving.
  void wait_for(Activity& activity);
  // The same for a blocking call, whose result it returns.
  int wait_and_raise(Activity& activity, MPI_Status* status);
  // Lets other threads have the locks between two polls.
  void pause() const;

  // For MPI_Finalize.
  void clear();

  // A message that a matched probe has given the program, and that its receive must ask us about.
  struct Probed {
    Communicator* comm;
    std::shared_ptr<Communicator> kept;
    HeldMessage message;
    MPI_Request token_send;  // if the handle stands for a message that we have read
  };
  void add_probed(MPI_Message handle, Probed probed);
  std::optional<Probed> find_probed(MPI_Message handle);
  void remove_probed(MPI_Message handle);

 private:
  friend class Completion;
  using Table = std::unordered_map<MPI_Request, Entry>;

  Entry& insert(MPI_Request handle);
  Entry* find(MPI_Request handle);
  void erase(MPI_Request handle, const Entry& entry);
  void poll_next();
  void wait_for_freed();
  int cancel_watched(MPI_Request* request, const Watch& watch);

  MPI_Comm idle_comm_;
  ThreadLock mutex_;
  Table entries_;
  std::atomic<size_t> size_ = 0;
  std::vector<Table::node_type> spare_;    // saves an allocation for each small receive
  std::list<Table::node_type> displaced_;  // claimed, and their handles reused
  std::deque<ActivityPtr> background_;
  std::atomic<size_t> background_size_ = 0;
  std::atomic<size_t> abandoned_ = 0;
  std::unordered_set<MPI_Request> foreign_;
  std::unordered_map<MPI_Message, Probed> probed_;
};

}  // namespace dpuo::mpi
