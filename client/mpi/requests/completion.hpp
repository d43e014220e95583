#pragma once

#include <memory_resource>

#include "client/mpi/requests/requests.hpp"

namespace dpuo::mpi {

// Our part in one Wait or Test call. We advance our activities, the host MPI does the rest with
// their stand-ins, and we then look at what it has completed. So statuses, null requests and the
// choice among requests behave as they always do.
class Completion {
 public:
  // A call that only asks for statuses leaves its requests as they are.
  enum class Effect : uint8_t { completes, only_looks };

  // Inline, since every Wait and Test of the program pays for it.
  Completion(Requests& table, int count, MPI_Request* requests, Effect effect = Effect::completes)
      : table_(table), requests_(requests), effect_(effect) {
    table.poll_background();
    if (requests != nullptr && table.size_.load(std::memory_order_relaxed) != 0) find(count);
  }
  ~Completion() {
    if (!members_.empty()) release();
  }
  Completion(const Completion&) = delete;
  Completion& operator=(const Completion&) = delete;

  [[nodiscard]] bool empty() const { return members_.empty(); }
  [[nodiscard]] bool has_watches() const { return has_watches_; }
  // Whether the call must poll, since the host MPI's own Wait would not advance all that it needs.
  [[nodiscard]] bool must_poll() const { return has_activities_ || table_.has_background(); }

  void advance();
  // Calls test(), which returns whether the call is over, between advances.
  void poll_until(const auto& test) {
    for (advance(); !test(); advance()) {
      table_.poll_background();
      table_.pause();
    }
  }

  // Statuses for the host MPI to fill: the program's, or ours if it ignores those that we need.
  MPI_Status* statuses(MPI_Status* given, const MPI_Status* ignored, int count);

  // These take the host's result and return the call's. `indices` says which request each status is
  // for; null means all, in order.
  int finish_one(int result, int index, MPI_Status* status);
  int finish_many(int result, int count, const int* indices, MPI_Status* statuses);

 private:
  struct Member {
    int index;
    MPI_Request handle;
    Entry* entry;
    bool completed = false;
  };
  struct Outcome {
    int error = MPI_SUCCESS;  // ours, which the host MPI's result does not show
    bool raised = false;
    MPI_Comm comm = MPI_COMM_NULL;
  };

  void find(int count);
  Outcome finish(int index, int host_error, MPI_Status* status);
  void release();

  Requests& table_;
  MPI_Request* requests_;
  Effect effect_;
  bool has_activities_ = false;
  bool has_watches_ = false;
  std::array<std::byte, 2048> room_;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  std::pmr::monotonic_buffer_resource memory_{room_.data(), room_.size()};
  std::pmr::vector<Member> members_{&memory_};
};

// MPI_Wait and MPI_Test, for any request.
int wait_one(Requests& table, MPI_Request* request, MPI_Status* status);
int test_one(Requests& table, MPI_Request* request, int* done, MPI_Status* status);

}  // namespace dpuo::mpi
