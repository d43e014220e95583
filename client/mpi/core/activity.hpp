#pragma once

#include "client/mpi/core/communicator.hpp"

namespace dpuo::mpi {

// A request that needs us to finish it: a state machine with at most one request in the host MPI.
// The runtime's lock guards it.
class Activity {
 public:
  explicit Activity(Communicator& on) : comm(on), kept_(on.keep()) {}
  virtual ~Activity() = default;
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;

  // Returns whether it has ended. Then the result is in the program's buffer, or error() is set.
  bool poll();

  // The host MPI's request, if nothing else can move it on. A caller with many activities tests all
  // of these in one call, in place of a poll of each, and hands over what has completed.
  [[nodiscard]] MPI_Request awaited() const {
    return waits_for_host_alone() ? on_host_ : MPI_REQUEST_NULL;
  }
  // `left` is the handle as the host MPI has left it.
  void host_completed(MPI_Request left, int result, const MPI_Status& status);

  // A pending collective may be neither cancelled nor freed.
  [[nodiscard]] virtual bool is_collective() const { return false; }
  virtual void cancel() {}
  // The program has freed its request.
  virtual void abandon() { is_abandoned_ = true; }

  [[nodiscard]] bool ended() const { return ended_; }
  [[nodiscard]] const MPI_Status& status() const { return status_; }
  [[nodiscard]] int error() const { return error_; }
  // Whether the host MPI has called the error handler already.
  [[nodiscard]] bool was_raised() const { return raised_; }
  // Open MPI frees a persistent request that has failed.
  [[nodiscard]] bool has_lost_persistent() const { return has_lost_persistent_; }

  Communicator& comm;
  // What must last as long as it is pending, such as a copy that it sends.
  std::shared_ptr<const void> keepsake;

 protected:
  // Before each run.
  void begin();
  void await_host(MPI_Request request, bool is_persistent = false);
  // Returns whether the host MPI has nothing left for it.
  bool test_host();
  [[nodiscard]] MPI_Request on_host() const { return on_host_; }
  // The first error stands.
  void fail_with(int code, bool raised = false);
  // With the cause of the DPU's failure.
  void fail_as_lost();
  [[nodiscard]] Dpu& dpu() const { return *comm.runtime.dpu; }

  MPI_Status status_{};
  bool is_abandoned_ = false;

 private:
  // An exception ends it with that error.
  virtual bool advance() = 0;
  [[nodiscard]] virtual bool waits_for_host_alone() const { return true; }
  virtual void on_host_completed(const MPI_Status& /*status*/) {}

  MPI_Request on_host_ = MPI_REQUEST_NULL;
  bool ended_ = true;
  bool advancing_ = false;
  bool raised_ = false;
  bool is_persistent_ = false;
  bool has_lost_persistent_ = false;
  int error_ = MPI_SUCCESS;
  std::shared_ptr<Communicator> kept_;
};

using ActivityPtr = std::shared_ptr<Activity>;

}  // namespace dpuo::mpi
