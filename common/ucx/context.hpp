#pragma once

#include <ucp/api/ucp.h>

#include <string>

#include "common/ucx/tuning.hpp"

// Owners of UCX's handles. Each must outlive the objects that are made from it.
namespace dpuo::ucx {

// Whether UCX's headers know exported memory handles.
#define DPUO_UCX_EXPORTS (UCP_API_VERSION >= UCP_VERSION(1, 15))

// Of the UCX that is loaded.
unsigned minor_version();

// Throws unless `status` is UCS_OK.
void check(ucs_status_t status, const char* action);

// Equal for two processes if cross-memory attach can work between them; empty if it cannot here.
std::string shared_memory_domain();

class Context {
 public:
  enum class Reach {
    network,       // RDMA or TCP, with wake-ups
    shared_memory  // one machine, without wake-ups: they do not cross network namespaces
  };

  // `site` holds UCX's settings by their names without "UCX_", and wins over our own.
  explicit Context(Reach reach, const Settings& site = {}, const Purpose& purpose = {});
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  [[nodiscard]] ucp_context_h get() const { return handle_; }
  [[nodiscard]] Reach reach() const { return reach_; }
  [[nodiscard]] bool uses_rdma() const { return uses_rdma_; }
  [[nodiscard]] bool supports_cuda() const;

 private:
  Reach reach_;
  bool uses_rdma_ = false;
  ucp_context_h handle_ = nullptr;
};

}  // namespace dpuo::ucx
