#pragma once

#include "common/sys/deadline.hpp"
#include "common/ucx/worker.hpp"

namespace dpuo::ucx {

class RemoteKey;

// A connection that survives its peer's death. Destroying it cancels what is in flight, or in
// shared memory lets it finish; the completions then run from the worker's progress() or drain().
class Endpoint {
 public:
  Endpoint(Worker& worker, const std::string& address);
  ~Endpoint();
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;

  [[nodiscard]] ucp_ep_h get() const { return handle_; }
  // UCS_OK until UCX finds the connection broken.
  [[nodiscard]] ucs_status_t status() const { return status_; }

  // Header and payload must stay valid until `done`. Unless `eager`, UCX may use a rendezvous.
  void send(unsigned id, std::string_view header, std::span<const char> payload, bool eager,
            Completion done);
  // Always by rendezvous.
  void send(unsigned id, std::string_view header, const HostRange& payload, Completion done);
  // Sends if UCX is done with the bytes at once, which needs no request. Else it does nothing.
  bool try_send(unsigned id, std::string_view header, std::span<const char> payload);
  void read(std::span<char> into, uint64_t address, const RemoteKey& key, Completion done);
  // Completes when `from` may be reused. The bytes have arrived only after a flush().
  void write(std::span<const char> from, uint64_t address, const RemoteKey& key, Completion done);
  void flush(Completion done);
  // Flushes, and drives the worker until that is over. Returns whether it was in time.
  bool flush_now(Deadline deadline);
  // Both ends have flushed and will send nothing more, so closing has nothing to cancel.
  void note_quiet() { quiet_ = true; }

 private:
  [[nodiscard]] bool on_network() const { return worker_.context().on_network(); }

  Worker& worker_;
  ucp_ep_h handle_ = nullptr;
  ucs_status_t status_ = UCS_OK;
  bool quiet_ = false;
};

}  // namespace dpuo::ucx
