#pragma once

#include <exception>
#include <functional>
#include <list>
#include <span>
#include <string>
#include <string_view>

#include "common/ucx/context.hpp"
#include "common/ucx/host_range.hpp"

namespace dpuo::ucx {

// Runs once, perhaps before the call that took it returns.
using Completion = std::function<void(ucs_status_t)>;

// An active message, valid while its handler runs.
struct Arrival {
  std::string_view header;
  void* data;  // the payload, or UCX's description of it if `rendezvous`
  size_t bytes;
  bool rendezvous;
};

// Used by one thread at a time. An exception from a callback comes out of progress().
class Worker {
 public:
  // Given an epoll set, it reports its events there with null data, and has no fd().
  explicit Worker(const Context& context, int epoll = -1);
  ~Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  [[nodiscard]] ucp_worker_h get() const { return handle_; }
  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] std::string address() const;

  // Whether anything happened.
  bool progress();
  // Whether fd() will become readable at the next event. If not, progress and try again.
  bool arm();
  [[nodiscard]] int fd() const;
  // Makes fd() readable. Any thread may call it.
  void wake();

  void on_arrival(unsigned id, std::function<void(const Arrival&)> handler);
  // Brings an arrival's payload to `into`, from within its handler.
  void fetch(const Arrival& arrival, std::span<char> into, Completion done);
  // The same, for a rendezvous only.
  void fetch(const Arrival& arrival, const HostRange& into, Completion done);

  // Transfers in this memory will name its registration, which must outlive them. Else UCX looks it
  // up each time, and a rendezvous that fails does not end until the memory is unmapped.
  void use_registered(std::span<const char> memory, ucp_mem_h registration) {
    registered_ = memory;
    registration_ = registration;
  }
  // What UCX should know of our side of a transfer.
  [[nodiscard]] ucp_request_param_t describe(std::span<const char> local) const;
  [[nodiscard]] static ucp_request_param_t describe(const HostRange& range);

  // Calls `start` with parameters that lead to `done`, and returns what UCX's *_nbx call returned.
  template <class Start>
  void submit(ucp_request_param_t params, Completion done, Start start) {
    Pending* pending = prepare(params, std::move(done));
    started(pending, start(&params));
  }
  [[nodiscard]] bool busy() const { return pending_ > 0; }
  // Waits for the operations of closed endpoints to end, which needs no peer.
  void drain() noexcept;

 private:
  struct Pending;
  struct Handler;

  Pending* prepare(ucp_request_param_t& params, Completion done);
  void receive(const Arrival& arrival, void* into, size_t bytes, const ucp_request_param_t& memory,
               Completion done);
  void started(Pending* pending, ucs_status_ptr_t request);
  void guarded(const auto& callback) noexcept;
  static void finish(Pending* pending, void* request, ucs_status_t status) noexcept;

  const Context& context_;
  ucp_worker_h handle_ = nullptr;
  std::span<const char> registered_;
  ucp_mem_h registration_ = nullptr;
  std::list<Handler> handlers_;
  size_t pending_ = 0;
  std::exception_ptr thrown_;
};

}  // namespace dpuo::ucx
