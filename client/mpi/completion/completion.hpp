#pragma once

#include <span>

#include "client/mpi/completion/requests.hpp"

namespace dpuo::mpi {

// One Wait or Test call, whose arguments are not null. Requests that are not ours go to the host
// MPI in one call, as the program gave them. Each of ours costs one look-up, and in its place the
// host MPI tests what that request is waiting for.
class Completion {
 public:
  using Span = std::span<MPI_Request>;

  explicit Completion(Requests& table) : table_(table), runtime_(table.runtime) {}
  ~Completion();
  Completion(const Completion&) = delete;
  Completion& operator=(const Completion&) = delete;

  int wait(MPI_Request* request, MPI_Status* status);
  int test(MPI_Request* request, int* done, MPI_Status* status);
  int wait_all(Span requests, MPI_Status* statuses);
  int test_all(Span requests, int* done, MPI_Status* statuses);
  int wait_any(Span requests, int* index, MPI_Status* status);
  int test_any(Span requests, int* index, int* done, MPI_Status* status);
  int wait_some(Span requests, int* count, int* indices, MPI_Status* statuses);
  int test_some(Span requests, int* count, int* indices, MPI_Status* statuses);

 private:
  using Outcome = Requests::Outcome;
  // How a Wait goes about it.
  enum class Way : uint8_t {
    pass_on,  // to the host MPI, and nothing more
    block,    // in the host MPI, and then look at what it has completed
    poll,
  };

  [[nodiscard]] Activity* ours(MPI_Request handle) const;
  Way way_for(Span requests);
  bool is_none_known(Span requests);
  void translate(Span requests);
  std::optional<Outcome> test_one(MPI_Request& request, MPI_Status& status);
  std::optional<Outcome> take_from_host(Span requests, size_t index, int result,
                                        MPI_Status& status);
  void announce(Span requests, size_t index, int result, const MPI_Status& status);
  int poll_all(Span requests, MPI_Status* statuses);
  int take_all(Span requests, int result, MPI_Status* statuses);
  int take_some(Span requests, int result, int* count, int* indices, MPI_Status* statuses);
  int conclude(const Outcome& outcome);
  void note(const Outcome& outcome, MPI_Status& status);
  int conclude_many(size_t count, MPI_Status* statuses);
  MPI_Status* own_statuses(size_t count);

  Requests& table_;
  Runtime& runtime_;
  std::unique_lock<ThreadLock> lock_{runtime_.mutex, std::defer_lock};
  std::vector<MPI_Request> view_;  // the requests as the host MPI gets them
  std::vector<size_t> ended_;      // the places of ours that have ended
  bool has_pending_ = false;       // of ours
  std::unique_ptr<MPI_Status[]> statuses_;
  Outcome first_error_;
  std::vector<SamplePtr> samples_;  // they end with the call
};

}  // namespace dpuo::mpi
