#pragma once

#include <ucp/api/ucp.h>

#include <string>

#include "common/ucx/tuning.hpp"

// Owners of UCX's handles. Each must outlive the objects that are made from it.
namespace dpuo::ucx {

// Of the UCX that is loaded.
unsigned minor_version();

// Throws unless `status` is UCS_OK.
void check(ucs_status_t status, const char* action);

// Equal for two processes if cross-memory attach can work between them; empty if it cannot here.
std::string shared_memory_domain();

// From UCX's variables and files, and from `site`: its settings by their names without "UCX_".
Limits read_limits(const Settings& site);

class Context {
 public:
  explicit Context(const Purpose& purpose, const Settings& site = {});
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  [[nodiscard]] ucp_context_h get() const { return handle_; }
  [[nodiscard]] Transports transports() const { return transports_; }
  // Else it has no wake-ups, which in shared memory do not cross network namespaces.
  [[nodiscard]] bool on_network() const { return transports_ != kSharedMemory; }
  [[nodiscard]] bool uses_rdma() const { return (transports_ & kRdma) != 0; }
  [[nodiscard]] bool can_get_and_put() const { return (transports_ & (kRc | kDc | kCma)) != 0; }

 private:
  Transports transports_;
  ucp_context_h handle_ = nullptr;
};

}  // namespace dpuo::ucx
