#include "client/mpi/completion/completion.hpp"

#include <deque>

#include "client/mpi/core/errors.hpp"

namespace dpuo::mpi {
namespace {

// Holds a lock for a scope, within which it may be let go for a while.
class Hold {
 public:
  explicit Hold(std::unique_lock<ThreadLock>& lock) : lock_(lock) { lock_.lock(); }
  ~Hold() {
    if (lock_) lock_.unlock();
  }
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;

 private:
  std::unique_lock<ThreadLock>& lock_;
};

int count_of(std::span<MPI_Request> requests) {
  return static_cast<int>(requests.size());
}

bool is_in_status(int result) {
  return result != MPI_SUCCESS && class_of(result) == MPI_ERR_IN_STATUS;
}

int error_in(int result, const MPI_Status& status) {
  return result == MPI_SUCCESS ? result : status.MPI_ERROR;
}

}  // namespace

Completion::~Completion() {
  if (samples_.empty()) return;
  const std::lock_guard lock(runtime_.mutex);
  for (const SamplePtr& sample : std::exchange(samples_, {})) sample->end();
}

Activity* Completion::ours(MPI_Request handle) const {
  const Entry* entry = table_.find(handle);
  return entry != nullptr && entry->is_ours ? entry->activity.get() : nullptr;
}

// Other threads may peek at a request that we watch, so they need it completed under the lock.
Completion::Way Completion::way_for(Span requests) {
  const std::lock_guard lock(runtime_.mutex);
  table_.messages.tend();
  const bool threaded = runtime_.facts.threaded;
  const auto needs_polling = [&](MPI_Request handle) {
    const Entry* entry = table_.find(handle);
    return entry != nullptr && (threaded || entry->is_ours);
  };
  if (table_.empty() && !table_.messages.has_freed_receives()) return Way::pass_on;
  if ((threaded || table_.has_ours()) && std::ranges::any_of(requests, needs_polling))
    return Way::poll;
  if (!threaded) return Way::block;
  return table_.messages.has_freed_receives() ? Way::poll : Way::pass_on;
}

bool Completion::is_none_known(Span requests) {
  return (runtime_.facts.threaded || table_.empty()) && way_for(requests) == Way::pass_on;
}

void Completion::translate(Span requests) {
  table_.progress();
  view_.assign(requests.begin(), requests.end());
  ended_.clear();
  has_pending_ = false;
  if (!table_.has_ours()) return;
  for (size_t i = 0; i < view_.size(); ++i) {
    Activity* activity = ours(view_[i]);
    if (activity == nullptr) continue;
    view_[i] = activity->awaited();
    if (view_[i] == MPI_REQUEST_NULL && activity->poll()) {
      ended_.push_back(i);
    } else {
      has_pending_ = true;
    }
  }
}

MPI_Status* Completion::own_statuses(size_t count) {
  if (!statuses_) statuses_.reset(new MPI_Status[count]);
  return statuses_.get();
}

// These two give nothing while the program's request goes on.
std::optional<Requests::Outcome> Completion::test_one(MPI_Request& request, MPI_Status& status) {
  if (Activity* activity = ours(request)) {
    if (!activity->poll()) return std::nullopt;
    return table_.retire(request, &status, samples_);
  }
  const MPI_Request handle = request;  // NOLINT(misc-misplaced-const)
  const bool is_known = table_.find(handle) != nullptr;
  int done = 0;
  // A generalized request's callbacks may wait for the program's other threads.
  if (!is_known) lock_.unlock();
  const int result = host.Test(&request, &done, &status);
  if (!is_known) lock_.lock();
  if (done == 0 && result == MPI_SUCCESS) return std::nullopt;
  if (!is_known) return Outcome{result, true};
  return table_.retire_from_host(handle, request, result, status, samples_);
}

// For a place in view_ that the host MPI has completed.
std::optional<Requests::Outcome> Completion::take_from_host(Span requests, size_t index, int result,
                                                            MPI_Status& status) {
  MPI_Request& request = requests[index];
  if (Activity* activity = ours(request)) {
    activity->host_completed(view_[index], result, status);
    return test_one(request, status);
  }
  const MPI_Request handle = std::exchange(request, view_[index]);  // NOLINT(misc-misplaced-const)
  return table_.retire_from_host(handle, request, result, status, samples_);
}

// Where the host MPI has completed several, all must know it before any peeks at another.
void Completion::announce(Span requests, size_t index, int result, const MPI_Status& status) {
  const Entry* entry = table_.find(requests[index]);
  if (entry != nullptr && entry->activity)
    entry->activity->host_completed(view_[index], result, status);
}

int Completion::conclude(const Outcome& outcome) {
  table_.messages.settle_freed();
  return outcome.error == MPI_SUCCESS || outcome.raised ? outcome.error
                                                        : raise(outcome.comm, outcome.error);
}

void Completion::note(const Outcome& outcome, MPI_Status& status) {
  status.MPI_ERROR = outcome.error;
  if (outcome.error == MPI_SUCCESS) return;
  // At once, since the call's other requests may never complete.
  if (!outcome.raised) end_step_if_fatal(outcome.comm, outcome.error);
  if (first_error_.error == MPI_SUCCESS || outcome.raised) first_error_ = outcome;
}

int Completion::conclude_many(size_t count, MPI_Status* statuses) {
  if (statuses != MPI_STATUSES_IGNORE) std::copy_n(statuses_.get(), count, statuses);
  return conclude(first_error_) == MPI_SUCCESS ? MPI_SUCCESS : MPI_ERR_IN_STATUS;
}

int Completion::test(MPI_Request* request, int* done, MPI_Status* status) {
  const Hold hold(lock_);
  table_.progress();
  const Activity* activity = ours(*request);
  const bool spares_host = activity != nullptr && activity->awaited() == MPI_REQUEST_NULL;
  MPI_Status own{};
  const std::optional<Outcome> outcome = test_one(*request, own);
  *done = outcome ? 1 : 0;
  if (!outcome && spares_host) runtime_.drive_host();
  if (!outcome) return MPI_SUCCESS;
  copy_status(own, status);
  return conclude(*outcome);
}

int Completion::wait(MPI_Request* request, MPI_Status* status) {
  const Way way = way_for({request, 1});
  if (way == Way::pass_on) return host.Wait(request, status);
  if (way == Way::block) {
    const MPI_Request handle = *request;  // NOLINT(misc-misplaced-const)
    MPI_Status own{};
    const int result = host.Wait(request, &own);
    const Outcome outcome = table_.retire_from_host(handle, *request, result, own, samples_);
    copy_status(own, status);
    return conclude(outcome);
  }
  for (int done = 0;; table_.pause()) {
    const int result = test(request, &done, status);
    if (done != 0) return result;
  }
}

int Completion::test_any(Span requests, int* index, int* done, MPI_Status* status) {
  if (is_none_known(requests))
    return host.Testany(count_of(requests), requests.data(), index, done, status);
  const Hold hold(lock_);
  translate(requests);
  if (!ended_.empty()) {
    *index = static_cast<int>(ended_.front());
    *done = 1;
    return conclude(table_.retire(requests[*index], status, samples_));
  }
  MPI_Status own{};
  *index = MPI_UNDEFINED;
  const int result = host.Testany(count_of(requests), view_.data(), index, done, &own);
  std::optional<Outcome> outcome;
  if (*index != MPI_UNDEFINED) {
    outcome = take_from_host(requests, *index, result, own);
  } else if (result != MPI_SUCCESS || (*done != 0 && !has_pending_)) {
    outcome = {result, true};
  } else if (*done != 0) {
    runtime_.drive_host();  // which has found nothing to test
  }
  *done = outcome ? 1 : 0;
  if (!outcome) *index = MPI_UNDEFINED;
  if (!outcome) return MPI_SUCCESS;
  copy_status(own, status);
  return conclude(*outcome);
}

int Completion::wait_any(Span requests, int* index, MPI_Status* status) {
  const Way way = way_for(requests);
  if (way == Way::pass_on) return host.Waitany(count_of(requests), requests.data(), index, status);
  if (way == Way::block) {
    view_.assign(requests.begin(), requests.end());
    MPI_Status own{};
    *index = MPI_UNDEFINED;
    const int result = host.Waitany(count_of(requests), view_.data(), index, &own);
    const Outcome outcome = *index == MPI_UNDEFINED
                                ? Outcome{result, true}
                                : *take_from_host(requests, *index, result, own);
    copy_status(own, status);
    return conclude(outcome);
  }
  for (int done = 0;; table_.pause()) {
    const int result = test_any(requests, index, &done, status);
    if (done != 0) return result;
  }
}

// After the host MPI's Waitsome or Testsome on view_.
int Completion::take_some(Span requests, int result, int* count, int* indices,
                          MPI_Status* statuses) {
  if (result != MPI_SUCCESS && !is_in_status(result)) return result;
  const bool host_has_none = *count == MPI_UNDEFINED;
  if (host_has_none && !has_pending_ && ended_.empty()) return result;
  if (host_has_none) runtime_.drive_host();
  const int by_host = host_has_none ? 0 : *count;
  for (int i = 0; i < by_host; ++i)
    announce(requests, indices[i], error_in(result, statuses_[i]), statuses_[i]);
  int taken = 0;
  for (int i = 0; i < by_host; ++i) {
    MPI_Status status = statuses_[i];
    const std::optional<Outcome> outcome =
        take_from_host(requests, indices[i], error_in(result, status), status);
    if (!outcome) continue;
    note(*outcome, status);
    statuses_[taken] = status;
    indices[taken++] = indices[i];
  }
  for (const size_t index : ended_) {
    note(table_.retire(requests[index], &statuses_[taken], samples_), statuses_[taken]);
    indices[taken++] = static_cast<int>(index);
  }
  *count = taken;
  return taken == 0 ? MPI_SUCCESS : conclude_many(taken, statuses);
}

int Completion::test_some(Span requests, int* count, int* indices, MPI_Status* statuses) {
  if (is_none_known(requests))
    return host.Testsome(count_of(requests), requests.data(), count, indices, statuses);
  const Hold hold(lock_);
  translate(requests);
  const int result = host.Testsome(count_of(requests), view_.data(), count, indices,
                                   own_statuses(requests.size()));
  return take_some(requests, result, count, indices, statuses);
}

int Completion::wait_some(Span requests, int* count, int* indices, MPI_Status* statuses) {
  const Way way = way_for(requests);
  if (way == Way::pass_on) {
    return host.Waitsome(count_of(requests), requests.data(), count, indices, statuses);
  }
  if (way == Way::block) {
    view_.assign(requests.begin(), requests.end());
    const int result = host.Waitsome(count_of(requests), view_.data(), count, indices,
                                     own_statuses(requests.size()));
    return take_some(requests, result, count, indices, statuses);
  }
  for (;; table_.pause()) {
    const int result = test_some(requests, count, indices, statuses);
    if (result != MPI_SUCCESS || *count != 0) return result;
  }
}

// After the host MPI's Waitall or Testall on view_, which holds nothing for ours.
int Completion::take_all(Span requests, int result, MPI_Status* statuses) {
  if (result != MPI_SUCCESS && !is_in_status(result)) return result;
  for (size_t i = 0; i < requests.size(); ++i) {
    const int error = error_in(result, statuses_[i]);
    if (ours(requests[i]) == nullptr && error != MPI_ERR_PENDING)
      announce(requests, i, error, statuses_[i]);
  }
  for (size_t i = 0; i < requests.size(); ++i) {
    MPI_Status& status = statuses_[i];
    const int error = error_in(result, status);
    if (const Activity* activity = ours(requests[i])) {
      note(activity->ended() ? table_.retire(requests[i], &status, samples_)
                             : Outcome{MPI_ERR_PENDING, true},
           status);
    } else if (error != MPI_ERR_PENDING) {
      note(*take_from_host(requests, i, error, status), status);
    }
  }
  return conclude_many(requests.size(), statuses);
}

int Completion::test_all(Span requests, int* done, MPI_Status* statuses) {
  if (is_none_known(requests))
    return host.Testall(count_of(requests), requests.data(), done, statuses);
  const std::lock_guard lock(runtime_.mutex);
  table_.progress();
  view_.assign(requests.begin(), requests.end());
  bool host_is_busy = false;
  for (size_t i = 0; i < view_.size() && table_.has_ours(); ++i) {
    Activity* activity = ours(view_[i]);
    if (activity == nullptr) continue;
    const bool needs_host = activity->awaited() != MPI_REQUEST_NULL;
    const bool pending = (needs_host && host_is_busy) || !activity->poll();
    host_is_busy |= pending && needs_host;
    view_[i] =
        pending && !std::exchange(has_pending_, true) ? runtime_.never_done : MPI_REQUEST_NULL;
  }
  const int result =
      host.Testall(count_of(requests), view_.data(), done, own_statuses(requests.size()));
  return result == MPI_SUCCESS && *done == 0 ? result : take_all(requests, result, statuses);
}

int Completion::wait_all(Span requests, MPI_Status* statuses) {
  const Way way = way_for(requests);
  if (way == Way::pass_on) return host.Waitall(count_of(requests), requests.data(), statuses);
  if (way == Way::poll) return poll_all(requests, statuses);
  view_.assign(requests.begin(), requests.end());
  return take_all(requests,
                  host.Waitall(count_of(requests), view_.data(), own_statuses(requests.size())),
                  statuses);
}

// Not through MPI_Testall, which in MPICH fails on some requests that its MPI_Waitall takes. Each
// test of a pending request drives the whole host MPI, so a turn makes only two: of the first, and
// of each other in rotation, since MPICH advances a file request only in a call that is given it.
int Completion::poll_all(Span requests, MPI_Status* statuses) {
  MPI_Status* own = own_statuses(requests.size());
  const auto completes = [&](size_t i) {
    const std::optional<Outcome> outcome = test_one(requests[i], own[i]);
    if (outcome) note(*outcome, own[i]);
    return outcome.has_value();
  };
  const auto needs_host = [&](size_t i) {
    const Activity* activity = ours(requests[i]);
    return activity == nullptr || activity->awaited() != MPI_REQUEST_NULL;
  };
  std::vector<size_t> on_dpu;
  std::deque<size_t> on_host;
  for (size_t i = 0; i < requests.size(); ++i) {
    const Hold hold(lock_);
    needs_host(i) ? on_host.push_back(i) : on_dpu.push_back(i);
  }
  const auto stays_on_host = [&](size_t i) {
    if (completes(i)) return false;
    if (needs_host(i)) return true;
    on_dpu.push_back(i);
    return false;
  };
  for (ptrdiff_t turn = 0;; table_.pause()) {
    const Hold hold(lock_);
    table_.progress();
    while (!on_host.empty() && !stays_on_host(on_host.front())) on_host.pop_front();
    if (on_host.size() > 1) {
      if (++turn >= std::ssize(on_host)) turn = 1;
      if (!stays_on_host(on_host[turn])) on_host.erase(on_host.begin() + turn);
    }
    std::erase_if(on_dpu, completes);
    if (on_host.empty() && on_dpu.empty()) return conclude_many(requests.size(), statuses);
    if (on_host.empty()) runtime_.drive_host();
  }
}

}  // namespace dpuo::mpi
