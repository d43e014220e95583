#include "client/mpi/requests/activity.hpp"

#include "client/mpi/policy/communicator.hpp"
#include "client/mpi/requests/errors.hpp"

namespace dpuo::mpi {

Activity::Activity(Communicator& on) : comm(on), kept_(on.keep()) {}

void Activity::begin() {
  status_ = {};
  status_.MPI_SOURCE = MPI_ANY_SOURCE;
  status_.MPI_TAG = MPI_ANY_TAG;
  error_ = MPI_SUCCESS;
  raised_ = false;
  ended_ = false;
}

bool Activity::poll() {
  if (ended_) return true;
  const std::lock_guard lock(comm.mutex);
  // The host MPI's progress may lead back into a hook, and so here.
  if (ended_ || std::exchange(advancing_, true)) return ended_;
  try {
    ended_ = advance();
  } catch (const std::exception& error) {
    fail_with(error_code(error.what()));
    ended_ = true;
  }
  advancing_ = false;
  return ended_;
}

bool Activity::test_host(MPI_Request& request, MPI_Status* status) {
  int done = 0;
  const int result = host.Test(&request, &done, status);
  if (result != MPI_SUCCESS) fail_with(result, /*raised=*/true);
  return done != 0 || result != MPI_SUCCESS;
}

void Activity::fail_with(int code, bool raised) {
  if (error_ != MPI_SUCCESS) return;
  error_ = code;
  raised_ = raised;
}

}  // namespace dpuo::mpi
