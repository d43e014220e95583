// Hooks for the Wait and Test calls, and the others that take a request.
#include "client/mpi/hooks/hooks.hpp"
#include "client/mpi/requests/completion.hpp"
#include "client/mpi/requests/errors.hpp"

namespace dpuo::mpi {
namespace {

using Effect = Completion::Effect;

int wait(MPI_Request* request, MPI_Status* status) {
  return active == nullptr ? host.Wait(request, status)
                           : wait_one(active->requests, request, status);
}

int test(MPI_Request* request, int* done, MPI_Status* status) {
  if (active == nullptr) return host.Test(request, done, status);
  return test_one(active->requests, request, done, status);
}

// MPICH advances a file request only in a call that is given it, and a peer may need that first.
// Its MPI_Testall fails on a persistent collective in release 4.2, so those are waited for apart.
int poll_all(Completion& ours, int count, MPI_Request* requests, MPI_Status* statuses) {
  std::vector<std::pair<int, MPI_Request>> apart;
  for (const int index : active->requests.places_of_foreign(count, requests)) {
    apart.emplace_back(index, std::exchange(requests[index], MPI_REQUEST_NULL));
  }
  int result = MPI_SUCCESS;
  ours.poll_until([&] {
    int done = 0;
    result = host.Testall(count, requests, &done, statuses);
    return done != 0 || result != MPI_SUCCESS;
  });
  for (const auto& [index, handle] : apart) {
    requests[index] = handle;
    MPI_Status* status = statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses[index];
    const int error = result != MPI_SUCCESS ? MPI_ERR_PENDING
                                            : wait_one(active->requests, &requests[index], status);
    if (error == MPI_SUCCESS) continue;
    if (status != MPI_STATUS_IGNORE) status->MPI_ERROR = error;
    if (result == MPI_SUCCESS) result = MPI_ERR_IN_STATUS;
  }
  return result;
}

int wait_all(int count, MPI_Request* requests, MPI_Status* statuses) {
  if (active == nullptr) return host.Waitall(count, requests, statuses);
  Completion ours(active->requests, count, requests);
  statuses = ours.statuses(statuses, MPI_STATUSES_IGNORE, count);
  int result = MPI_SUCCESS;
  // A marker fails a tiny receive at once, where the long message would have failed it later.
  if (ours.must_poll() || (active->facts.hangs_on_failed_request && ours.has_watches())) {
    result = poll_all(ours, count, requests, statuses);
  } else {
    result = host.Waitall(count, requests, statuses);
  }
  return ours.finish_many(result, count, nullptr, statuses);
}

int wait_any(int count, MPI_Request* requests, int* index, MPI_Status* status) {
  if (active == nullptr || index == nullptr) return host.Waitany(count, requests, index, status);
  Completion ours(active->requests, count, requests);
  status = ours.statuses(status, MPI_STATUS_IGNORE, 1);
  int result = MPI_SUCCESS;
  if (ours.must_poll()) {
    ours.poll_until([&] {
      int done = 0;
      result = host.Testany(count, requests, index, &done, status);
      return done != 0 || result != MPI_SUCCESS;
    });
  } else {
    result = host.Waitany(count, requests, index, status);
  }
  return ours.finish_one(result, *index, status);
}

int wait_some(int count, MPI_Request* requests, int* done, int* indices, MPI_Status* statuses) {
  if (active == nullptr || done == nullptr) {
    return host.Waitsome(count, requests, done, indices, statuses);
  }
  Completion ours(active->requests, count, requests);
  statuses = ours.statuses(statuses, MPI_STATUSES_IGNORE, count);
  int result = MPI_SUCCESS;
  if (ours.must_poll()) {
    ours.poll_until([&] {
      result = host.Testsome(count, requests, done, indices, statuses);
      return *done != 0 || result != MPI_SUCCESS;
    });
  } else {
    result = host.Waitsome(count, requests, done, indices, statuses);
  }
  return ours.finish_many(result, *done, indices, statuses);
}

// The array of a call that only looks is constant, and other threads may be reading it.
class Handles {
 public:
  Handles(int count, MPI_Request* given, Effect effect) : data_(given) {
    if (effect == Effect::completes || given == nullptr || count <= 0) return;
    copy_.assign(given, given + count);
    data_ = copy_.data();
  }
  [[nodiscard]] MPI_Request* data() const { return data_; }

 private:
  std::vector<MPI_Request> copy_;
  MPI_Request* data_;
};

template <auto kHost, Effect kEffect>
int test_all(int count, MPI_Request* given, int* done, MPI_Status* statuses) {
  if (active == nullptr || done == nullptr) return call_host<kHost>(count, given, done, statuses);
  const Handles requests(count, given, kEffect);
  Completion ours(active->requests, count, requests.data(), kEffect);
  statuses = ours.statuses(statuses, MPI_STATUSES_IGNORE, count);
  ours.advance();
  const int result = call_host<kHost>(count, requests.data(), done, statuses);
  if (result == MPI_SUCCESS && *done == 0) return result;
  return ours.finish_many(result, count, nullptr, statuses);
}

template <auto kHost, Effect kEffect>
int test_any(int count, MPI_Request* given, int* index, int* done, MPI_Status* status) {
  if (active == nullptr || index == nullptr || done == nullptr) {
    return call_host<kHost>(count, given, index, done, status);
  }
  const Handles requests(count, given, kEffect);
  Completion ours(active->requests, count, requests.data(), kEffect);
  status = ours.statuses(status, MPI_STATUS_IGNORE, 1);
  ours.advance();
  const int result = call_host<kHost>(count, requests.data(), index, done, status);
  return *done == 0 ? result : ours.finish_one(result, *index, status);
}

template <auto kHost, Effect kEffect>
int test_some(int count, MPI_Request* given, int* done, int* indices, MPI_Status* statuses) {
  if (active == nullptr || done == nullptr) {
    return call_host<kHost>(count, given, done, indices, statuses);
  }
  const Handles requests(count, given, kEffect);
  Completion ours(active->requests, count, requests.data(), kEffect);
  statuses = ours.statuses(statuses, MPI_STATUSES_IGNORE, count);
  ours.advance();
  const int result = call_host<kHost>(count, requests.data(), done, indices, statuses);
  return ours.finish_many(result, *done, indices, statuses);
}

int get_status(MPI_Request request, int* done, MPI_Status* status) {
  if (active == nullptr || done == nullptr) return host.Request_get_status(request, done, status);
  Completion ours(active->requests, 1, &request, Effect::only_looks);
  ours.advance();
  const int result = host.Request_get_status(request, done, status);
  return *done == 0 ? result : ours.finish_one(result, 0, status);
}

int start(MPI_Request* request) {
  return active == nullptr ? host.Start(request) : active->requests.start(request);
}

int start_all(int count, MPI_Request* requests) {
  if (active == nullptr || count <= 0 || requests == nullptr) return host.Startall(count, requests);
  int result = MPI_SUCCESS;
  for (int i = 0; i < count && result == MPI_SUCCESS; ++i) result = start(&requests[i]);
  return result;
}

int cancel(MPI_Request* request) {
  return active == nullptr ? host.Cancel(request) : active->requests.cancel(request);
}

int free_request(MPI_Request* request) {
  return active == nullptr ? host.Request_free(request) : active->requests.free(request);
}

int free_type(MPI_Datatype* type) {
  if (active != nullptr && type != nullptr) {
    const int result = guarded(MPI_COMM_WORLD, [&] {
      active->datatypes.forget(*type);
      return MPI_SUCCESS;
    });
    if (result != MPI_SUCCESS) return result;
  }
  return host.Type_free(type);
}

int barrier(MPI_Comm comm) {
  TimedCall::mark_as_bystander();
  if (active != nullptr) active->requests.poll_all_background();
  const int result = host.Barrier(comm);
  if (active != nullptr) active->requests.settle_freed();
  return result;
}

}  // namespace

void install_completions(const Loader& loader) {
  DPUO_HOOK(loader, Wait, wait);
  DPUO_HOOK(loader, Waitall, wait_all);
  DPUO_HOOK(loader, Waitany, wait_any);
  DPUO_HOOK(loader, Waitsome, wait_some);
  DPUO_HOOK(loader, Test, test);
  DPUO_HOOK(loader, Testall, test_all<&Host::Testall, Effect::completes>);
  DPUO_HOOK(loader, Testany, test_any<&Host::Testany, Effect::completes>);
  DPUO_HOOK(loader, Testsome, test_some<&Host::Testsome, Effect::completes>);
  DPUO_HOOK(loader, Request_get_status, get_status);
  DPUO_HOOK(loader, Request_get_status_all,
            test_all<&Host::Request_get_status_all, Effect::only_looks>);
  DPUO_HOOK(loader, Request_get_status_any,
            test_any<&Host::Request_get_status_any, Effect::only_looks>);
  DPUO_HOOK(loader, Request_get_status_some,
            test_some<&Host::Request_get_status_some, Effect::only_looks>);
  DPUO_HOOK(loader, Start, start);
  DPUO_HOOK(loader, Startall, start_all);
  DPUO_HOOK(loader, Cancel, cancel);
  DPUO_HOOK(loader, Request_free, free_request);
  DPUO_HOOK(loader, Type_free, free_type);
  DPUO_HOOK(loader, Barrier, barrier);
}

}  // namespace dpuo::mpi
