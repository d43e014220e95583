#pragma once

#include <atomic>
#include <memory>

#include "client/mpi/host.hpp"

namespace dpuo::mpi {

class Communicator;

// Something in flight that needs us to finish it. Its communicator's lock guards it.
class Activity {
 public:
  explicit Activity(Communicator& on);
  virtual ~Activity() = default;
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;

  // Returns whether it has ended. Then the result is in the program's buffer, or error() is set.
  bool poll();

  // Whether another rank gains if we poll it while the program waits for something else.
  [[nodiscard]] virtual bool wants_polling() const { return false; }
  // That poll.
  virtual void tend() { poll(); }
  // Whether the DPU is moving its bytes into the program's buffer, so that it ends without any
  // rank.
  [[nodiscard]] virtual bool is_arriving() const { return false; }
  // A pending collective may be neither cancelled nor freed.
  [[nodiscard]] virtual bool is_collective() const { return false; }
  virtual void cancel() {}

  [[nodiscard]] bool ended() const { return ended_; }
  [[nodiscard]] const MPI_Status& status() const { return status_; }
  [[nodiscard]] int error() const { return error_; }
  // Whether the host MPI has called the error handler already.
  [[nodiscard]] bool was_raised() const { return raised_; }

  Communicator& comm;
  // For Requests.
  bool in_background = false;
  std::atomic<bool> abandoned = false;

 protected:
  // Before each run.
  void begin();
  // Tests a request of the host MPI, and keeps its error. Returns whether it has completed.
  bool test_host(MPI_Request& request, MPI_Status* status = MPI_STATUS_IGNORE);
  // The first error stands.
  void fail_with(int code, bool raised = false);

  MPI_Status status_{};

 private:
  // An exception ends it with that error.
  virtual bool advance() = 0;

  std::shared_ptr<Communicator> kept_;
  std::atomic<bool> ended_ = true;
  bool advancing_ = false;
  int error_ = MPI_SUCCESS;
  bool raised_ = false;
};

using ActivityPtr = std::shared_ptr<Activity>;

}  // namespace dpuo::mpi
