#pragma once

#include "client/mpi/completion/handle_map.hpp"
#include "client/mpi/messages/messages.hpp"

namespace dpuo::mpi {

// What we keep for one of the program's requests.
struct Entry {
  // Whether we, and not the host MPI, say when it is complete. The host then never gets its handle
  // in a Wait or Test call.
  bool is_ours = false;
  ActivityPtr activity;  // if it is not ours, this only watches the host MPI's request
  SamplePtr sample;
  std::function<Posted(MPI_Request*)> start;  // of a persistent request
};

// The program's requests that concern us, by handle, under the runtime's lock.
class Requests {
 public:
  struct Outcome {
    int error = MPI_SUCCESS;
    bool raised = false;  // the host MPI has called the error handler
    MPI_Comm comm = MPI_COMM_NULL;
  };

  Requests(Runtime& owner, Messages& owners_messages) : runtime(owner), messages(owners_messages) {}

  // Gives the program its request, and returns the call's result.
  int add(Posted posted, MPI_Request* request);
  void add_persistent(MPI_Request handle, std::function<Posted(MPI_Request*)> start);

  // MPI_Start, MPI_Cancel and MPI_Request_free, for any request.
  int start(MPI_Request* request);
  int cancel(MPI_Request* request);
  int free(MPI_Request* request);

  [[nodiscard]] bool empty() const { return entries_.empty(); }
  [[nodiscard]] bool has_ours() const { return ours_ != 0; }
  [[nodiscard]] Entry* find(MPI_Request handle) const { return entries_.find(handle); }

  // For a request of ours that has ended. `samples` gets what times it.
  Outcome retire(MPI_Request& request, MPI_Status* status, std::vector<SamplePtr>& samples);
  // For any request that the host MPI has completed. `left` is its handle afterwards.
  Outcome retire_from_host(MPI_Request handle, MPI_Request left, int result, MPI_Status& status,
                           std::vector<SamplePtr>& samples);

  // Takes in the DPU's news, and tends what nobody is waiting for.
  void progress();
  // These two take the lock for each turn, and keep all other traffic moving.
  void wait_for(Activity& activity);
  // For a blocking call, whose result it returns.
  int wait_and_raise(Activity& activity, MPI_Status* status);
  // Lets other threads have the lock between two turns.
  void pause() const;

  // For MPI_Finalize.
  void clear();

  Runtime& runtime;
  Messages& messages;

 private:
  void insert(MPI_Request handle, std::unique_ptr<Entry> entry);
  void run(Entry& entry, Posted posted);
  Outcome finish(Entry& entry, MPI_Status* status, std::vector<SamplePtr>& samples);

  HandleMap<MPI_Request, Entry> entries_;
  size_t ours_ = 0;
  // The host MPI has freed these, and a callback has got their handles anew before the call
  // returned.
  std::multimap<MPI_Request, std::unique_ptr<Entry>> displaced_;
};

}  // namespace dpuo::mpi
