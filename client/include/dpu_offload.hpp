// Owners for the handles of <dpu_offload.h>, which documents every call. Errors are exceptions.
// Requests and groups must be destroyed before their context. Needs C++17.
#pragma once

#include <dpu_offload.h>

#include <memory>
#include <stdexcept>
#include <vector>

namespace dpu_offload {

class Error : public std::runtime_error {
 public:
  explicit Error(dpuo_status status) : std::runtime_error(dpuo_last_error()), status_(status) {}
  [[nodiscard]] dpuo_status status() const { return status_; }

 private:
  dpuo_status status_;
};

// Throws if `status` is an error. Returns false for DPUO_IN_PROGRESS.
inline bool check(dpuo_status status) {
  if (status < 0) throw Error(status);
  return status == DPUO_OK;
}

// Waits when it is destroyed or assigned to, so that the DPU never writes to a buffer that is gone.
class Request {
 public:
  Request() = default;
  explicit Request(dpuo_request* handle) : handle_(handle) {}

  // Both return whether the request has completed.
  bool test() { return !handle_ || check(dpuo_test(get())); }
  bool wait(int timeout_ms = -1) { return !handle_ || check(dpuo_wait(get(), timeout_ms)); }
  // Runs a persistent request.
  void start() { check(dpuo_start(get())); }
  [[nodiscard]] uint64_t message_bytes() const { return dpuo_message_bytes(get()); }
  [[nodiscard]] dpuo_request* get() const { return handle_.get(); }

 private:
  struct Finish {
    void operator()(dpuo_request* request) const {
      dpuo_wait(request, -1);
      dpuo_request_free(request);
    }
  };
  std::unique_ptr<dpuo_request, Finish> handle_;
};

class Group {
 public:
  explicit Group(dpuo_group* handle) : handle_(handle, dpuo_group_free) {}

  [[nodiscard]] uint32_t rank() const { return dpuo_group_rank(get()); }
  [[nodiscard]] uint32_t size() const { return dpuo_group_size(get()); }
  [[nodiscard]] dpuo_group* get() const { return handle_.get(); }

  // Takes a call that makes a request, and its arguments between the group and the request:
  //   Request request = group.post(dpuo_ibcast, buffer, bytes, root);
  template <class Function, class... Args>
  [[nodiscard]] Request post(Function function, Args... args) const {
    dpuo_request* request = nullptr;
    check(function(get(), args..., &request));
    return Request(request);
  }

 private:
  std::unique_ptr<dpuo_group, void (*)(dpuo_group*)> handle_;
};

class Context {
 public:
  // Without a bootstrap, through PMIx.
  explicit Context(const dpuo_bootstrap* bootstrap = nullptr) {
    dpuo_context* context = nullptr;
    check(dpuo_init(bootstrap, &context));
    handle_.reset(context);
  }

  [[nodiscard]] Group world() const { return Group(dpuo_world(get())); }
  [[nodiscard]] Group group(const std::vector<uint32_t>& members, uint64_t tag) const {
    dpuo_group* made = nullptr;
    check(dpuo_group_create(get(), members.data(), static_cast<uint32_t>(members.size()), tag,
                            &made));
    return Group(made);
  }

  [[nodiscard]] dpuo_memory_path memory_path() const { return dpuo_get_memory_path(get()); }
  [[nodiscard]] dpuo_service service(uint32_t rank) const {
    dpuo_service found{};
    check(dpuo_get_service(get(), rank, &found));
    return found;
  }
  [[nodiscard]] dpuo_counters counters() const {
    dpuo_counters counts{};
    check(dpuo_get_counters(get(), &counts));
    return counts;
  }

  // Calls handler(source, data, bytes), which must live for as long as notifications may come.
  template <class Handler>
  void on(uint32_t type, Handler& handler) const {
    const auto call = [](uint32_t source, uint32_t /*type*/, const void* data, size_t bytes,
                         void* arg) { (*static_cast<Handler*>(arg))(source, data, bytes); };
    check(dpuo_set_handler(get(), type, call, &handler));
  }

  void progress() const { check(dpuo_progress(get())); }
  // Whether it is safe to sleep on fd().
  [[nodiscard]] bool arm() const { return check(dpuo_arm(get())); }
  [[nodiscard]] int fd() const { return dpuo_get_fd(get()); }
  [[nodiscard]] dpuo_context* get() const { return handle_.get(); }

 private:
  std::unique_ptr<dpuo_context, void (*)(dpuo_context*)> handle_{nullptr, dpuo_finalize};
};

}  // namespace dpu_offload
