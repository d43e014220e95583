#include "client/mpi/completion/requests.hpp"

#include <sched.h>

#include "client/mpi/core/errors.hpp"

namespace dpuo::mpi {

void Requests::insert(MPI_Request handle, std::unique_ptr<Entry> entry) {
  // One without an activity was only timed: sends that are complete at once share a handle.
  std::unique_ptr<Entry> before = entries_.insert(handle, std::move(entry));
  if (before && before->activity) displaced_.emplace(handle, std::move(before));
}

void Requests::run(Entry& entry, Posted posted) {
  entry.is_ours = posted.activity && posted.request == MPI_REQUEST_NULL;
  entry.activity = std::move(posted.activity);
  entry.sample = std::move(posted.sample);
  if (entry.is_ours) ++ours_;
  if (entry.sample) entry.sample->posted();
}

int Requests::add(Posted posted, MPI_Request* request) {
  if (posted.result != MPI_SUCCESS) return posted.result;
  *request = posted.request != MPI_REQUEST_NULL ? posted.request : make_handle();
  if (!posted.activity && !posted.sample) return MPI_SUCCESS;
  auto entry = std::make_unique<Entry>();
  run(*entry, std::move(posted));
  insert(*request, std::move(entry));
  return MPI_SUCCESS;
}

void Requests::add_persistent(MPI_Request handle, std::function<Posted(MPI_Request*)> start) {
  insert(handle, std::make_unique<Entry>(Entry{.start = std::move(start)}));
}

int Requests::start(MPI_Request* request) {
  Entry* entry = find(*request);
  if (entry != nullptr && entry->is_ours)
    return raise(entry->activity->comm.handle(), MPI_ERR_REQUEST);
  if (entry == nullptr || !entry->start || entry->activity) return host.Start(request);
  const MPI_Request before = *request;  // NOLINT(misc-misplaced-const)
  Posted posted = entry->start(request);
  // Open MPI replaces a buffered send that it has not finished.
  if (*request != before) insert(*request, entries_.extract(before));
  if (posted.result != MPI_SUCCESS) return posted.result;
  run(*entry, std::move(posted));
  return MPI_SUCCESS;
}

int Requests::cancel(MPI_Request* request) {
  const Entry* entry = find(*request);
  if (entry == nullptr || !entry->activity) return host.Cancel(request);
  if (entry->activity->is_collective())
    return raise(entry->activity->comm.handle(), MPI_ERR_REQUEST);
  entry->activity->cancel();
  return MPI_SUCCESS;
}

int Requests::free(MPI_Request* request) {
  const Entry* found = find(*request);
  if (found != nullptr && found->activity && found->activity->is_collective() &&
      !found->activity->poll()) {
    return raise(found->activity->comm.handle(), MPI_ERR_REQUEST);
  }
  const std::unique_ptr<Entry> entry = entries_.extract(*request);
  if (!entry || !entry->activity) return host.Request_free(request);

  const MPI_Request handle =
      std::exchange(*request, MPI_REQUEST_NULL);  // NOLINT(misc-misplaced-const)
  if (entry->is_ours) --ours_;
  if (entry->is_ours && !entry->start) free_handle(handle);
  // The activity may be using a persistent request, or what its start has kept.
  messages.adopt(entry->activity,
                 [persistent = handle, start = entry->start](const Activity& ended) mutable {
                   if (start && !ended.has_lost_persistent()) host.Request_free(&persistent);
                 });
  return MPI_SUCCESS;
}

Requests::Outcome Requests::finish(Entry& entry, MPI_Status* status,
                                   std::vector<SamplePtr>& samples) {
  if (entry.sample) samples.push_back(std::move(entry.sample));
  const ActivityPtr activity = std::move(entry.activity);
  if (!activity) return {};
  copy_status(activity->status(), status);
  return {activity->error(), activity->was_raised(), activity->comm.handle()};
}

Requests::Outcome Requests::retire(MPI_Request& request, MPI_Status* status,
                                   std::vector<SamplePtr>& samples) {
  Entry& entry = *find(request);
  const bool is_persistent = entry.start != nullptr;
  const bool stays = is_persistent && !entry.activity->has_lost_persistent();
  entry.is_ours = false;
  --ours_;
  const Outcome outcome = finish(entry, status, samples);
  if (stays) return outcome;
  entries_.extract(request);
  if (!is_persistent) free_handle(request);
  request = MPI_REQUEST_NULL;
  return outcome;
}

Requests::Outcome Requests::retire_from_host(MPI_Request handle, MPI_Request left, int result,
                                             MPI_Status& status, std::vector<SamplePtr>& samples) {
  std::unique_ptr<Entry> gone;
  if (left == MPI_REQUEST_NULL) {
    auto displaced = displaced_.extract(handle);
    gone = displaced ? std::move(displaced.mapped()) : entries_.extract(handle);
  }
  Entry* entry = left == MPI_REQUEST_NULL ? gone.get() : find(handle);
  if (entry == nullptr) return {result, true};
  if (entry->activity) {
    // What is left is a note that was sent before the message, or a marker that does not fit.
    entry->activity->host_completed(left, result, status);
    wait_for(*entry->activity);
  }
  const Outcome outcome = finish(*entry, &status, samples);
  return result != MPI_SUCCESS ? Outcome{result, true} : outcome;
}

void Requests::progress() {
  if (ours_ != 0 && runtime.dpu != nullptr) runtime.dpu->progress();
  messages.tend();
}

void Requests::wait_for(Activity& activity) {
  for (;; pause()) {
    const std::lock_guard lock(runtime.mutex);
    if (activity.poll()) return;
    if (activity.awaited() == MPI_REQUEST_NULL) runtime.drive_host();
    runtime.dpu->progress();
    messages.tend();
  }
}

int Requests::wait_and_raise(Activity& activity, MPI_Status* status) {
  wait_for(activity);
  copy_status(activity.status(), status);
  const int error = activity.error();
  return error == MPI_SUCCESS || activity.was_raised() ? error
                                                       : raise(activity.comm.handle(), error);
}

void Requests::pause() const {
  if (runtime.facts.threaded) sched_yield();
}

void Requests::clear() {
  entries_.for_each([](MPI_Request handle, const Entry& entry) {
    if (entry.is_ours && !entry.start) free_handle(handle);
  });
  entries_ = {};
  ours_ = 0;
}

}  // namespace dpuo::mpi
