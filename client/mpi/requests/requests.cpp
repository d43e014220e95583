#include "client/mpi/requests/requests.hpp"

#include <sched.h>

#include "client/mpi/policy/communicator.hpp"
#include "client/mpi/requests/errors.hpp"

namespace dpuo::mpi {
namespace {

constexpr size_t kSpareEntries = 256;

int report_status(void* saved, MPI_Status* status) {
  *status = *static_cast<const MPI_Status*>(saved);
  status->MPI_ERROR = MPI_SUCCESS;  // it belongs to no communicator, so we raise errors ourselves
  return MPI_SUCCESS;
}

int free_status(void* saved) {
  delete static_cast<MPI_Status*>(saved);
  return MPI_SUCCESS;
}

int ignore_cancel(void* /*saved*/, int /*complete*/) {
  return MPI_SUCCESS;
}

// For a request that nobody will wait for.
void drop_stand_in(Entry& entry) {
  if (std::exchange(entry.stand_in_status, nullptr) != nullptr)
    PMPI_Grequest_complete(entry.stand_in);
  host.Request_free(&entry.stand_in);
}

}  // namespace

void Entry::run(ActivityPtr started) {
  activity = std::move(started);
  stand_in_status = new MPI_Status{};
  if (PMPI_Grequest_start(report_status, free_status, ignore_cancel, stand_in_status, &stand_in) !=
      MPI_SUCCESS) {
    end_step("the host MPI has no request left for an operation that the DPU has already");
  }
}

void Entry::advance() {
  if (!activity->poll()) return;
  const std::lock_guard lock(activity->comm.mutex);  // threads may ask for one status at once
  if (stand_in_status == nullptr) return;
  // At once, since the call's other requests may never complete.
  if (activity->error() != MPI_SUCCESS)
    end_step_if_fatal(activity->comm.handle(), activity->error());
  *std::exchange(stand_in_status, nullptr) = activity->status();
  PMPI_Grequest_complete(stand_in);
}

Entry& Requests::insert(MPI_Request handle) {
  Table::node_type node;
  if (spare_.empty()) {
    Table fresh;
    node = fresh.extract(fresh.try_emplace(handle).first);
  } else {
    node = std::move(spare_.back());
    spare_.pop_back();
    node.key() = handle;
  }
  auto result = entries_.insert(std::move(node));
  if (!result.inserted) {
    displaced_.push_back(entries_.extract(result.position));
    result = entries_.insert(std::move(result.node));
  }
  size_.store(entries_.size(), std::memory_order_relaxed);
  return result.position->second;
}

Entry* Requests::find(MPI_Request handle) {
  const auto found = entries_.find(handle);
  return found == entries_.end() ? nullptr : &found->second;
}

// The entry must be empty by now.
void Requests::erase(MPI_Request handle, const Entry& entry) {
  const auto found = entries_.find(handle);
  if (found == entries_.end() || &found->second != &entry) {
    displaced_.remove_if([&](const Table::node_type& node) { return &node.mapped() == &entry; });
    return;
  }
  Table::node_type node = entries_.extract(found);
  if (spare_.size() < kSpareEntries) spare_.push_back(std::move(node));
  size_.store(entries_.size(), std::memory_order_relaxed);
}

MPI_Request Requests::add(ActivityPtr started) {
  Entry entry;
  run(entry, std::move(started));
  const std::lock_guard lock(mutex_);
  const MPI_Request handle = entry.stand_in;  // NOLINT(misc-misplaced-const)
  insert(handle) = std::move(entry);
  return handle;
}

void Requests::add_watch(MPI_Request handle, Watch watch) {
  const std::lock_guard lock(mutex_);
  insert(handle).watch = std::move(watch);
}

void Requests::add_persistent(MPI_Request handle, std::function<int(Entry&, MPI_Request*)> start) {
  const std::lock_guard lock(mutex_);
  insert(handle).start = std::move(start);
}

void Requests::run(Entry& entry, ActivityPtr started) {
  const std::lock_guard lock(started->comm.mutex);
  if (started->wants_polling()) add_to_background(started);
  entry.run(std::move(started));
}

void Requests::add_foreign(MPI_Request handle) {
  const std::lock_guard lock(mutex_);
  foreign_.insert(handle);
}

std::vector<int> Requests::places_of_foreign(int count, const MPI_Request* requests) {
  const std::lock_guard lock(mutex_);
  std::vector<int> places;
  for (int index = 0; index < count && requests != nullptr && !foreign_.empty(); ++index) {
    if (foreign_.contains(requests[index])) places.push_back(index);
  }
  return places;
}

int Requests::start(MPI_Request* request) {
  Entry* entry = nullptr;
  if (request != nullptr) {
    const std::lock_guard lock(mutex_);
    entry = find(*request);
    if (entry != nullptr && (entry->claimed || !entry->start)) entry = nullptr;
  }
  if (entry == nullptr && request != nullptr) add_foreign(*request);
  if (entry == nullptr || entry->watch) return host.Start(request);
  if (entry->activity) return raise(entry->activity->comm.handle(), MPI_ERR_REQUEST);
  const MPI_Request before = *request;  // NOLINT(misc-misplaced-const)
  const int result = entry->start(*entry, request);
  if (*request != before) {  // Open MPI replaces a buffered send that it has not finished
    const std::lock_guard lock(mutex_);
    insert(*request) = std::exchange(*entry, {});
    erase(before, *entry);
  }
  return result;
}

int Requests::cancel(MPI_Request* request) {
  ActivityPtr activity;
  std::optional<Watch> watch;
  if (request != nullptr) {
    const std::lock_guard lock(mutex_);
    if (const Entry* entry = find(*request)) {
      activity = entry->activity;
      watch = entry->watch;
    }
  }
  if (watch) return cancel_watched(request, *watch);
  if (!activity) return host.Cancel(request);
  if (activity->is_collective()) return raise(activity->comm.handle(), MPI_ERR_REQUEST);
  activity->cancel();
  return MPI_SUCCESS;
}

int Requests::cancel_watched(MPI_Request* request, const Watch& watch) {
  Communicator& comm = *watch.transfer.comm;
  const std::lock_guard comm_lock(comm.mutex);
  if (watch.cancelling ||
      !comm.inbox.prepare_to_cancel(watch.place, watch.transfer.envelope, *comm.runtime.session)) {
    return MPI_SUCCESS;
  }
  {
    const std::lock_guard lock(mutex_);
    Entry* entry = find(*request);
    // Another thread may have completed it since. The doubt then stays, which costs only speed.
    if (entry == nullptr || !entry->watch || entry->watch->place != watch.place) return MPI_SUCCESS;
    entry->watch->cancelling = true;
  }
  return host.Cancel(request);
}

int Requests::free(MPI_Request* request) {
  Entry entry;
  ActivityPtr collective;
  if (request != nullptr) {
    const std::lock_guard lock(mutex_);
    foreign_.erase(*request);
    Entry* found = find(*request);
    if (found != nullptr && found->activity && found->activity->is_collective() &&
        !found->activity->ended()) {
      collective = found->activity;
    } else if (found != nullptr && !found->claimed) {
      entry = std::exchange(*found, {});
      erase(*request, *found);
    }
  }
  if (collective) return raise(collective->comm.handle(), MPI_ERR_REQUEST);
  if (entry.activity) {
    drop_stand_in(entry);
    if (!entry.activity->ended()) {
      entry.activity->abandoned = true;
      ++abandoned_;
      add_to_background(entry.activity);
    }
    if (!entry.start) {
      *request = MPI_REQUEST_NULL;
      return MPI_SUCCESS;
    }
  }
  return host.Request_free(request);
}

void Requests::add_to_background(const ActivityPtr& activity) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(activity->in_background, true)) return;
  background_.push_back(activity);
  ++background_size_;
}

void Requests::poll_next() {
  for (bool polled = false; !polled;) {
    ActivityPtr next;
    {
      const std::lock_guard lock(mutex_);
      if (background_.empty()) return;
      next = std::move(background_.front());
      background_.pop_front();
    }
    // This thread may hold another communicator's lock, so it must not wait for this one.
    const std::unique_lock comm_lock(next->comm.mutex, std::try_to_lock);
    const auto is_due = [&] {
      return !next->ended() && (next->abandoned || next->wants_polling());
    };
    polled = !comm_lock || is_due();
    if (comm_lock && polled) next->tend();

    const std::lock_guard lock(mutex_);
    if (!comm_lock || is_due()) {
      background_.push_back(next);
      continue;
    }
    next->in_background = false;
    --background_size_;
    if (next->abandoned.exchange(false)) --abandoned_;
  }
}

void Requests::wait_for_freed() {
  std::deque<ActivityPtr> all;
  {
    const std::lock_guard lock(mutex_);
    all = background_;
  }
  for (const ActivityPtr& activity : all) {
    if (!activity->abandoned) continue;
    const std::lock_guard lock(activity->comm.mutex);
    while (!activity->poll() && activity->is_arriving()) sched_yield();
  }
  poll_next();
}

void Requests::wait_for(Activity& activity) {
  while (!activity.poll()) {
    poll_background();
    int found = 0;
    host.Iprobe(MPI_ANY_SOURCE, 0, idle_comm_, &found, MPI_STATUS_IGNORE);
    pause();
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
  if (mutex_.is_needed()) sched_yield();
}

void Requests::clear() {
  for (auto& [handle, entry] : entries_) {
    if (entry.activity) drop_stand_in(entry);
  }
  size_ = background_size_ = abandoned_ = 0;
  entries_.clear();
  background_.clear();
  probed_.clear();
}

void Requests::add_probed(MPI_Message handle, Probed probed) {
  const std::lock_guard lock(mutex_);
  probed_.insert_or_assign(handle, std::move(probed));
}

std::optional<Requests::Probed> Requests::find_probed(MPI_Message handle) {
  const std::lock_guard lock(mutex_);
  const auto found = probed_.find(handle);
  return found == probed_.end() ? std::nullopt : std::optional(found->second);
}

void Requests::remove_probed(MPI_Message handle) {
  const std::lock_guard lock(mutex_);
  probed_.erase(handle);
}

}  // namespace dpuo::mpi
