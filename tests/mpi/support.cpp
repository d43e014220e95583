#include "tests/mpi/support.hpp"

#include <unistd.h>

namespace dpuo::test {
namespace {

// Each returns how many requests it completed.
int complete_any(std::vector<MPI_Request>& requests, bool wait) {
  const int count = static_cast<int>(requests.size());
  int index = MPI_UNDEFINED;
  int done = 1;
  MPI_Status status;
  if (wait) {
    MPI_Waitany(count, requests.data(), &index, &status);
  } else {
    MPI_Testany(count, requests.data(), &index, &done, &status);
  }
  if (done != 0) EXPECT(index >= 0 && index < count && requests[index] == MPI_REQUEST_NULL);
  return done;
}

int complete_some(std::vector<MPI_Request>& requests, bool wait) {
  Ints indices(requests.size());
  std::vector<MPI_Status> statuses(requests.size());
  int done = 0;
  (wait ? MPI_Waitsome : MPI_Testsome)(static_cast<int>(requests.size()), requests.data(), &done,
                                       indices.data(), statuses.data());
  EXPECT(done >= (wait ? 1 : 0));
  for (int i = 0; i < done; ++i) EXPECT(requests[indices[i]] == MPI_REQUEST_NULL);
  return done;
}

int complete_every(std::vector<MPI_Request>& requests, bool wait) {
  const int count = static_cast<int>(requests.size());
  std::vector<MPI_Status> statuses(count);
  int done = 1;
  if (wait) {
    MPI_Waitall(count, requests.data(), statuses.data());
  } else {
    MPI_Testall(count, requests.data(), &done, statuses.data());
  }
  return done * count;
}

int complete_one(MPI_Request& request, int method) {
  int done = 1;
  if (method == 1) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  if (method == 2) MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
  if (done != 0 && method != 1) MPI_Wait(&request, MPI_STATUS_IGNORE);
  return done;
}

}  // namespace

bool comes_true(const std::function<bool()>& condition) {
  const char* limit = std::getenv("WATCH_SECONDS");
  const long naps = 20 * (limit == nullptr ? 30 : std::strtol(limit, nullptr, 10));
  for (long nap = 0; nap < naps && !condition(); ++nap) usleep(50'000);
  return condition();
}

void complete_all(std::vector<MPI_Request>& requests, int method) {
  for (size_t done = 0; done < requests.size();) {
    if (method < 3) {
      done += complete_one(requests[done], method);
    } else if (method < 5) {
      done += complete_any(requests, method == 3);
    } else if (method < 7) {
      done += complete_some(requests, method == 5);
    } else {
      done += complete_every(requests, method == 7);
    }
  }
  for (MPI_Request request : requests) EXPECT(request == MPI_REQUEST_NULL);
}

}  // namespace dpuo::test
