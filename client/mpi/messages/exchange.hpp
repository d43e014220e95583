#pragma once

#include "client/mpi/core/activity.hpp"

namespace dpuo::mpi {

// A request of the host MPI that is part of an exchange, or that sends a copy.
class HostPart final : public Activity {
 public:
  HostPart(Communicator& on, int result, MPI_Request request) : Activity(on) {
    begin();
    result == MPI_SUCCESS ? await_host(request) : fail_with(result, /*raised=*/true);
  }

 private:
  bool advance() override { return test_host(); }
  void on_host_completed(const MPI_Status& status) override { status_ = status; }
};

// MPI_Sendrecv and its relatives. It ends when both its parts have, of which either may be null.
class Exchange final : public Activity {
 public:
  Exchange(Communicator& on, ActivityPtr receive, ActivityPtr send)
      : Activity(on), receive_(std::move(receive)), send_(std::move(send)) {
    begin();
    status_.MPI_SOURCE = MPI_PROC_NULL;
  }

 private:
  bool advance() override {
    const bool received = !receive_ || receive_->poll();
    const bool sent = !send_ || send_->poll();
    if (!received || !sent) return false;
    if (receive_) status_ = receive_->status();
    for (const ActivityPtr& part : {receive_, send_}) {
      if (part) fail_with(part->error(), part->was_raised());
    }
    return true;
  }

  ActivityPtr receive_;
  ActivityPtr send_;
};

}  // namespace dpuo::mpi
