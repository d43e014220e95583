// Hooks for the Wait and Test calls, and the others that take a request.
#include "client/mpi/completion/completion.hpp"
#include "client/mpi/hooks/hooks.hpp"

namespace dpuo::mpi {
namespace {

// What the host MPI should refuse goes there as it is.
bool is_refused(const MPI_Status* status, const MPI_Status* ignored) {
  return status == nullptr && ignored != nullptr;
}

template <auto kHost, auto kOurs, class... Args>
int complete_one(MPI_Request* request, Args... args) {
  const std::tuple all(args...);
  if (active == nullptr || request == nullptr ||
      is_refused(std::get<MPI_Status*>(all), MPI_STATUS_IGNORE) ||
      ((std::is_same_v<Args, int*> && args == nullptr) || ...)) {
    return (host.*kHost)(request, args...);
  }
  return guarded(MPI_COMM_WORLD,
                 [&] { return (Completion(active->requests).*kOurs)(request, args...); });
}

template <auto kHost, auto kOurs, class... Args>
int complete_many(int count, MPI_Request* requests, Args... args) {
  const std::tuple all(args...);
  if (active == nullptr || count <= 0 || requests == nullptr ||
      is_refused(std::get<MPI_Status*>(all), MPI_STATUSES_IGNORE) ||
      ((std::is_same_v<Args, int*> && args == nullptr) || ...)) {
    return (host.*kHost)(count, requests, args...);
  }
  return guarded(MPI_COMM_WORLD, [&] {
    return (Completion(active->requests).*kOurs)({requests, static_cast<size_t>(count)}, args...);
  });
}

// For the calls that only ask for statuses. The host MPI gets a request that is complete or not in
// place of each of ours, and the status of one that is complete is then ours to give.
class Glance {
 public:
  Glance(int count, const MPI_Request* requests)
      : lock_(active->mutex), view_(requests, requests + count) {
    active->requests.progress();
    for (int index = 0; index < count; ++index) {
      const Entry* entry = active->requests.find(requests[index]);
      if (entry == nullptr || !entry->is_ours) continue;
      const bool ended = entry->activity->poll();
      view_[index] = ended ? make_handle() : active->never_done;
      if (!ended) continue;
      PMPI_Grequest_complete(view_[index]);
      ended_.emplace(index, entry->activity);
    }
  }
  ~Glance() {
    for (const auto& [index, activity] : ended_) host.Request_free(&view_[index]);
  }
  Glance(const Glance&) = delete;
  Glance& operator=(const Glance&) = delete;

  MPI_Request* view() { return view_.data(); }
  // For a request that the host MPI has reported.
  void correct(int index, MPI_Status* status) const {
    if (const auto ours = ended_.find(index); ours != ended_.end())
      copy_status(ours->second->status(), status);
  }

 private:
  std::lock_guard<ThreadLock> lock_;
  std::vector<MPI_Request> view_;
  std::map<int, ActivityPtr> ended_;
};

int get_status(MPI_Request request, int* done, MPI_Status* status) {
  if (active == nullptr) return host.Request_get_status(request, done, status);
  Glance glance(1, &request);
  const int result = host.Request_get_status(*glance.view(), done, status);
  if (result == MPI_SUCCESS && *done != 0) glance.correct(0, status);
  return result;
}

int get_status_any(int count, MPI_Request* requests, int* index, int* done, MPI_Status* status) {
  constexpr auto kHost = &Host::Request_get_status_any;
  if (active == nullptr || count <= 0 || requests == nullptr)
    return call_host<kHost>(count, requests, index, done, status);
  Glance glance(count, requests);
  const int result = call_host<kHost>(count, glance.view(), index, done, status);
  if (result == MPI_SUCCESS && *done != 0) glance.correct(*index, status);
  return result;
}

int get_status_all(int count, MPI_Request* requests, int* done, MPI_Status* statuses) {
  constexpr auto kHost = &Host::Request_get_status_all;
  if (active == nullptr || count <= 0 || requests == nullptr)
    return call_host<kHost>(count, requests, done, statuses);
  Glance glance(count, requests);
  const int result = call_host<kHost>(count, glance.view(), done, statuses);
  if (result != MPI_SUCCESS || *done == 0 || statuses == MPI_STATUSES_IGNORE) return result;
  for (int i = 0; i < count; ++i) glance.correct(i, &statuses[i]);
  return result;
}

int get_status_some(int count, MPI_Request* requests, int* done, int* indices,
                    MPI_Status* statuses) {
  constexpr auto kHost = &Host::Request_get_status_some;
  if (active == nullptr || count <= 0 || requests == nullptr) {
    return call_host<kHost>(count, requests, done, indices, statuses);
  }
  Glance glance(count, requests);
  const int result = call_host<kHost>(count, glance.view(), done, indices, statuses);
  if (result != MPI_SUCCESS || statuses == MPI_STATUSES_IGNORE) return result;
  for (int i = 0; i < *done; ++i) glance.correct(indices[i], &statuses[i]);
  return result;
}

template <auto kHost, auto kOurs>
int on_request(MPI_Request* request) {
  if (active == nullptr || request == nullptr) return (host.*kHost)(request);
  return guarded(MPI_COMM_WORLD, [&] {
    const std::lock_guard lock(active->mutex);
    return (active->requests.*kOurs)(request);
  });
}

int start_all(int count, MPI_Request* requests) {
  if (active == nullptr || count <= 0 || requests == nullptr) return host.Startall(count, requests);
  int result = MPI_SUCCESS;
  for (int i = 0; i < count && result == MPI_SUCCESS; ++i) {
    result = on_request<&Host::Start, &Requests::start>(&requests[i]);
  }
  return result;
}

int free_type(MPI_Datatype* type) {
  if (active == nullptr || type == nullptr) return host.Type_free(type);
  return guarded(MPI_COMM_WORLD, [type, handle = *type] {
    Lock lock(active->mutex);
    active->datatypes.forget(handle);
    lock.unlock();
    const int result = host.Type_free(type);
    lock.lock();
    if (result == MPI_SUCCESS) active->datatypes.forget_again(handle);
    return result;
  });
}

}  // namespace

#define DPUO_COMPLETION(name, hook, ours, ...) \
  DPUO_HOOK(loader, name, hook<&Host::name, &Completion::ours, __VA_ARGS__>)

void install_completions(const Loader& loader) {
  DPUO_COMPLETION(Wait, complete_one, wait, MPI_Status*);
  DPUO_COMPLETION(Test, complete_one, test, int*, MPI_Status*);
  DPUO_COMPLETION(Waitall, complete_many, wait_all, MPI_Status*);
  DPUO_COMPLETION(Testall, complete_many, test_all, int*, MPI_Status*);
  DPUO_COMPLETION(Waitany, complete_many, wait_any, int*, MPI_Status*);
  DPUO_COMPLETION(Testany, complete_many, test_any, int*, int*, MPI_Status*);
  DPUO_COMPLETION(Waitsome, complete_many, wait_some, int*, int*, MPI_Status*);
  DPUO_COMPLETION(Testsome, complete_many, test_some, int*, int*, MPI_Status*);
  DPUO_HOOK(loader, Request_get_status, get_status);
  DPUO_HOOK(loader, Request_get_status_all, get_status_all);
  DPUO_HOOK(loader, Request_get_status_any, get_status_any);
  DPUO_HOOK(loader, Request_get_status_some, get_status_some);
  DPUO_HOOK(loader, Start, on_request<&Host::Start, &Requests::start>);
  DPUO_HOOK(loader, Startall, start_all);
  DPUO_HOOK(loader, Cancel, on_request<&Host::Cancel, &Requests::cancel>);
  DPUO_HOOK(loader, Request_free, on_request<&Host::Request_free, &Requests::free>);
  DPUO_HOOK(loader, Type_free, free_type);
}

}  // namespace dpuo::mpi
