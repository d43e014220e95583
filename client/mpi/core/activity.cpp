#include "client/mpi/core/activity.hpp"

#include "client/mpi/core/errors.hpp"

namespace dpuo::mpi {

void Activity::begin() {
  status_ = {};
  status_.MPI_SOURCE = MPI_ANY_SOURCE;
  status_.MPI_TAG = MPI_ANY_TAG;
  error_ = MPI_SUCCESS;
  raised_ = false;
  ended_ = false;
}

bool Activity::poll() {
  // The host MPI's progress may lead back into a hook, and so here.
  if (ended_ || std::exchange(advancing_, true)) return ended_;
  try {
    ended_ = advance();
  } catch (const Error& error) {
    fail_with(error_code(error.what()));
    ended_ = true;
  } catch (...) {  // from an error handler of the program's
    advancing_ = false;
    throw;
  }
  advancing_ = false;
  return ended_;
}

void Activity::await_host(MPI_Request request, bool is_persistent) {
  on_host_ = request;
  is_persistent_ = is_persistent;
}

bool Activity::test_host() {
  if (on_host_ == MPI_REQUEST_NULL) return true;
  MPI_Request request = on_host_;
  MPI_Status status{};
  int done = 0;
  const int result = host.Test(&request, &done, &status);
  if (done == 0 && result == MPI_SUCCESS) return false;
  host_completed(request, result, status);
  return true;
}

void Activity::host_completed(MPI_Request left, int result, const MPI_Status& status) {
  on_host_ = MPI_REQUEST_NULL;
  has_lost_persistent_ = is_persistent_ && left == MPI_REQUEST_NULL;
  fail_with(result, /*raised=*/true);
  on_host_completed(status);
}

void Activity::fail_with(int code, bool raised) {
  if (error_ != MPI_SUCCESS) return;
  error_ = code;
  raised_ = raised;
}

void Activity::fail_as_lost() {
  fail_with(error_code(dpu().failure()->what()));
}

}  // namespace dpuo::mpi
