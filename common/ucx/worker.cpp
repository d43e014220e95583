#include "common/ucx/worker.hpp"

#include <cstring>
#include <memory>
#include <utility>

#include "common/sys/deadline.hpp"
#include "common/sys/error.hpp"
#include "common/sys/log.hpp"
#include "common/sys/signals.hpp"

namespace dpuo::ucx {
namespace {

void name_registration([[maybe_unused]] ucp_request_param_t& params,
                       [[maybe_unused]] ucp_mem_h handle) {
#if UCP_API_VERSION >= UCP_VERSION(1, 13)
  params.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
  params.memh = handle;
#endif
}

}  // namespace

struct Worker::Pending {
  Worker* worker;
  Completion done;
};

struct Worker::Handler {
  Worker* worker;
  std::function<void(const Arrival&)> run;
};

Worker::Worker(const Context& context, int epoll) : context_(context) {
  ucp_worker_params_t params{};
  params.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
  params.thread_mode = UCS_THREAD_MODE_SERIALIZED;
  if (epoll >= 0) {
    params.field_mask |= UCP_WORKER_PARAM_FIELD_EVENT_FD | UCP_WORKER_PARAM_FIELD_USER_DATA;
    params.event_fd = epoll;
  }
  const SignalsBlocked for_its_threads;
  check(ucp_worker_create(context.get(), &params, &handle_),
        context.uses_rdma() ? "create a worker (is `ulimit -l` at least 16 MiB?)"
                            : "create a worker");
}

Worker::~Worker() {
  drain();
  ucp_worker_destroy(handle_);
}

std::string Worker::address() const {
  ucp_address_t* address = nullptr;
  size_t size = 0;
  check(ucp_worker_get_address(handle_, &address, &size), "tell a worker's address");
  std::string bytes(reinterpret_cast<const char*>(address), size);
  ucp_worker_release_address(handle_, address);
  return bytes;
}

bool Worker::progress() {
  const bool worked = ucp_worker_progress(handle_) != 0;
  if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
  return worked;
}

bool Worker::arm() {
  const ucs_status_t status = ucp_worker_arm(handle_);
  if (status == UCS_ERR_BUSY) return false;
  check(status, "arm a worker");
  return true;
}

int Worker::fd() const {
  int fd = -1;
  check(ucp_worker_get_efd(handle_, &fd), "give an event descriptor");
  return fd;
}

void Worker::wake() {
  ucp_worker_signal(handle_);
}

// No exception may unwind through UCX.
void Worker::guarded(const auto& callback) noexcept {
  try {
    callback();
  } catch (...) {
    if (!thrown_) thrown_ = std::current_exception();
  }
}

void Worker::on_arrival(unsigned id, std::function<void(const Arrival&)> handler) {
  ucp_am_handler_param_t params{};
  params.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                      UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG;
  params.id = id;
  params.flags = UCP_AM_FLAG_WHOLE_MSG;
  params.arg = &handlers_.emplace_back(Handler{this, std::move(handler)});
  params.cb = [](void* arg, const void* header, size_t header_bytes, void* data, size_t bytes,
                 const ucp_am_recv_param_t* info) {
    auto* self = static_cast<Handler*>(arg);
    const Arrival arrival{{static_cast<const char*>(header), header_bytes},
                          data,
                          bytes,
                          (info->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0};
    self->worker->guarded([&] { self->run(arrival); });
    return UCS_OK;
  };
  check(ucp_worker_set_am_recv_handler(handle_, &params), "set a message handler");
}

void Worker::fetch(const Arrival& arrival, std::span<char> into, Completion done) {
  if (!arrival.rendezvous) {
    std::memcpy(into.data(), arrival.data, into.size());
    done(UCS_OK);
    return;
  }
  receive(arrival, into.data(), into.size(), describe(into), std::move(done));
}

void Worker::fetch(const Arrival& arrival, const HostRange& into, Completion done) {
  receive(arrival, reinterpret_cast<void*>(into.address), into.bytes, describe(into),
          std::move(done));
}

void Worker::receive(const Arrival& arrival, void* into, size_t bytes,
                     const ucp_request_param_t& memory, Completion done) {
  submit(memory, std::move(done), [&](ucp_request_param_t* params) {
    params->cb.recv_am = [](void* request, ucs_status_t status, size_t /*bytes*/, void* arg) {
      finish(static_cast<Pending*>(arg), request, status);
    };
    return ucp_am_recv_data_nbx(handle_, arrival.data, into, bytes, params);
  });
}

ucp_request_param_t Worker::describe(std::span<const char> local) const {
  ucp_request_param_t params{};
  params.op_attr_mask = UCP_OP_ATTR_FIELD_MEMORY_TYPE;
  params.memory_type = UCS_MEMORY_TYPE_HOST;
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(local.data()) - reinterpret_cast<uintptr_t>(registered_.data());
  if (offset < registered_.size()) name_registration(params, registration_);
  return params;
}

ucp_request_param_t Worker::describe(const HostRange& range) {
  ucp_request_param_t params{};
  name_registration(params, range.handle);
  return params;
}

Worker::Pending* Worker::prepare(ucp_request_param_t& params, Completion done) {
  auto* pending = new Pending{this, std::move(done)};
  ++pending_;
  params.op_attr_mask |= UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
  params.user_data = pending;
  params.cb.send = [](void* request, ucs_status_t status, void* arg) {
    finish(static_cast<Pending*>(arg), request, status);
  };
  return pending;
}

void Worker::started(Pending* pending, ucs_status_ptr_t request) {
  if (!UCS_PTR_IS_PTR(request)) finish(pending, nullptr, UCS_PTR_STATUS(request));
}

void Worker::finish(Pending* pending, void* request, ucs_status_t status) noexcept {
  const std::unique_ptr<Pending> owner(pending);
  if (request != nullptr) ucp_request_free(request);
  --pending->worker->pending_;
  if (pending->done) pending->worker->guarded([&] { pending->done(status); });
}

void Worker::drain() noexcept {
  constexpr std::chrono::seconds kPatience{1};
  for (Deadline deadline(kPatience); busy();) {
    if (ucp_worker_progress(handle_) != 0) deadline = kPatience;
    if (deadline.passed()) return log_warning("ucx", "{} operations do not end", pending_);
  }
  // After a failure UCX queues work of its own to give the endpoint up, and aborts if the worker is
  // destroyed first. That takes a few turns, which it does not report as progress.
  constexpr int kTurnsToTidyUp = 16;
  for (int turn = 0; turn < kTurnsToTidyUp; ++turn) ucp_worker_progress(handle_);
}

}  // namespace dpuo::ucx
