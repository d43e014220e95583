#pragma once

#include <list>
#include <memory>

#include "client/mpi/host.hpp"
#include "client/mpi/policy/trial.hpp"
#include "client/mpi/thread_lock.hpp"

namespace dpuo::mpi {

// Sums the ranks' findings with a collective on the program's own communicator. All members post it
// inside the same call of the program, so it keeps its place among the program's collectives.
class Votes {
 public:
  struct Vote {
    Finding own;
    Finding sum;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  explicit Votes(bool threaded) : mutex_(threaded) {}

  std::shared_ptr<Vote> post(MPI_Comm comm, const Finding& own) {
    auto vote = std::make_shared<Vote>(Vote{own});
    check(host.Iallreduce(&vote->own, &vote->sum, sizeof own / sizeof(uint64_t), MPI_UINT64_T,
                          MPI_SUM, comm, &vote->request),
          "MPI_Iallreduce");
    const std::lock_guard lock(mutex_);
    open_.push_back(vote);
    all_counted();
    return vote;
  }

  bool is_counted(Vote& vote) {
    const std::lock_guard lock(mutex_);
    int done = 0;
    check(host.Test(&vote.request, &done, MPI_STATUS_IGNORE), "MPI_Test");
    return done != 0;
  }

  bool all_counted() {
    const std::lock_guard lock(mutex_);
    open_.remove_if([this](const std::shared_ptr<Vote>& vote) { return is_counted(*vote); });
    return open_.empty();
  }

 private:
  ThreadLock mutex_;
  std::list<std::shared_ptr<Vote>> open_;
};

}  // namespace dpuo::mpi
