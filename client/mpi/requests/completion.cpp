#include "client/mpi/requests/completion.hpp"

#include <algorithm>

#include "client/mpi/requests/errors.hpp"
#include "client/mpi/requests/messages.hpp"

namespace dpuo::mpi {

void Completion::find(int count) {
  const std::lock_guard lock(table_.mutex_);
  for (int index = 0; index < count; ++index) {
    Entry* entry = table_.find(requests_[index]);
    if (entry == nullptr || entry->claimed) continue;
    if (!entry->activity && (!entry->watch || effect_ == Effect::only_looks)) continue;
    if (members_.empty()) members_.reserve(count - index);
    members_.push_back({index, requests_[index], entry});
    entry->claimed = effect_ == Effect::completes;
    (entry->activity ? has_activities_ : has_watches_) = true;
    if (entry->activity) requests_[index] = entry->stand_in;
  }
}

void Completion::advance() {
  if (!has_activities_) return;
  for (const Member& member : members_) {
    if (member.entry->activity) member.entry->advance();
  }
}

MPI_Status* Completion::statuses(MPI_Status* given, const MPI_Status* ignored, int count) {
  if (given != ignored || !has_watches_) return given;
  return std::pmr::polymorphic_allocator<MPI_Status>(&memory_).allocate(count);
}

Completion::Outcome Completion::finish(int index, int host_error, MPI_Status* status) {
  const auto member = std::lower_bound(members_.begin(), members_.end(), index,
                                       [](const Member& m, int i) { return m.index < i; });
  if (member == members_.end() || member->index != index) return {};
  Entry& entry = *member->entry;
  if (const Activity* activity = entry.activity.get()) {
    if (!activity->ended()) return {};
    member->completed = true;
    return {activity->error(), activity->was_raised(), activity->comm.handle()};
  }
  member->completed = true;
  const Transfer& transfer = entry.watch->transfer;
  const std::lock_guard lock(transfer.comm->mutex);
  // After any other error we cannot know what it has matched, so its doubt stays.
  if (host_error != MPI_SUCCESS && class_of(host_error) != MPI_ERR_TRUNCATE) return {};
  int cancelled = 0;
  if (entry.watch->cancelling) PMPI_Test_cancelled(status, &cancelled);
  transfer.comm->inbox.counts.ended(
      transfer.envelope, entry.watch->cancelling,
      cancelled != 0 ? std::nullopt : std::optional(envelope_of(*status)));
  if (cancelled != 0 || host_error != MPI_SUCCESS) return {};
  return {fetch_if_marker(transfer, Form::non_blocking, *status), false, transfer.comm->handle()};
}

int Completion::finish_one(int result, int index, MPI_Status* status) {
  const Outcome outcome = finish(index, result, status);
  table_.settle_freed();
  if (outcome.error == MPI_SUCCESS) return result;
  return outcome.raised ? outcome.error : raise(outcome.comm, outcome.error);
}

int Completion::finish_many(int result, int count, const int* indices, MPI_Status* statuses) {
  const bool in_status = class_of(result) == MPI_ERR_IN_STATUS;
  if (result != MPI_SUCCESS && !in_status) return result;
  const bool has_statuses = statuses != MPI_STATUSES_IGNORE;
  Outcome first;
  for (int i = 0; i < count && !members_.empty(); ++i) {
    const int index = indices == nullptr ? i : indices[i];
    const int host_error = in_status && has_statuses ? statuses[i].MPI_ERROR : MPI_SUCCESS;
    if (host_error == MPI_ERR_PENDING) continue;
    const Outcome outcome = finish(index, host_error, has_statuses ? &statuses[i] : nullptr);
    if (outcome.error == MPI_SUCCESS) continue;
    if (first.error == MPI_SUCCESS) {
      first = outcome;
      for (int other = 0; other < count && has_statuses && !in_status; ++other) {
        statuses[other].MPI_ERROR = MPI_SUCCESS;
      }
    }
    if (has_statuses) statuses[i].MPI_ERROR = outcome.error;
  }
  table_.settle_freed();
  if (first.error == MPI_SUCCESS) return result;
  if (!first.raised && !in_status) raise(first.comm, first.error);
  return MPI_ERR_IN_STATUS;
}

void Completion::release() {
  for (const Member& member : members_) {
    Entry& entry = *member.entry;
    MPI_Request& slot = requests_[member.index];
    // The host MPI has the last word on whether it has freed a request.
    const bool freed = slot == MPI_REQUEST_NULL;
    const bool over = freed || (entry.watch && entry.start && member.completed);
    const bool stays = !freed || (entry.activity && entry.start);
    if (stays) slot = member.handle;
    if (effect_ == Effect::only_looks) continue;

    // These may call MPI as they go, so they go after the lock.
    std::optional<Watch> watch;
    ActivityPtr activity;
    decltype(entry.start) start;
    const std::lock_guard lock(table_.mutex_);
    entry.claimed = false;
    if (!over) continue;
    watch.swap(entry.watch);
    activity.swap(entry.activity);
    if (stays) continue;
    start.swap(entry.start);
    table_.erase(member.handle, entry);
  }
}

int wait_one(Requests& table, MPI_Request* request, MPI_Status* status) {
  Completion ours(table, 1, request);
  status = ours.statuses(status, MPI_STATUS_IGNORE, 1);
  if (!ours.must_poll()) return ours.finish_one(host.Wait(request, status), 0, status);
  int result = MPI_SUCCESS;
  ours.poll_until([&] {
    int done = 0;
    result = host.Test(request, &done, status);
    return done != 0 || result != MPI_SUCCESS;
  });
  return ours.finish_one(result, 0, status);
}

int test_one(Requests& table, MPI_Request* request, int* done, MPI_Status* status) {
  Completion ours(table, 1, request);
  status = ours.statuses(status, MPI_STATUS_IGNORE, 1);
  ours.advance();
  const int result = host.Test(request, done, status);
  return done != nullptr && *done != 0 ? ours.finish_one(result, 0, status) : result;
}

}  // namespace dpuo::mpi
