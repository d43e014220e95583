#pragma once

#include "common/ucx/endpoint.hpp"

namespace dpuo::ucx {

// Memory that a peer may reach. Never kept beyond one operation's life: after free() or munmap(), a
// key names the old pages on RDMA. UCX's own cache, which sees those calls, makes this cheap.
class Registration {
 public:
  enum class Access { read, read_write };

  // Throws Errc::limit if the adapter refuses, and UCX then prints nothing.
  Registration(const Context& context, const void* address, size_t bytes, Access access);
  ~Registration();
  Registration(const Registration&) = delete;
  Registration& operator=(const Registration&) = delete;

  [[nodiscard]] ucp_mem_h get() const { return handle_; }
  [[nodiscard]] std::string packed_key() const;
  // For an Import. Empty unless the adapter can export memory.
  [[nodiscard]] std::string exported() const;

 private:
  const Context& context_;
  ucp_mem_h handle_ = nullptr;
};

// A host's memory in the hands of its DPU, which can then have the adapter send from it and receive
// into it. Its addresses mean nothing here. It must outlive its transfers, and go before the host's
// Registration.
class Import {
 public:
  Import(const Context& context, const std::string& exported);
  ~Import();
  Import(const Import&) = delete;
  Import& operator=(const Import&) = delete;

  [[nodiscard]] HostRange range(uint64_t address, size_t bytes) const {
    return {address, bytes, handle_};
  }

 private:
  const Context& context_;
  ucp_mem_h handle_ = nullptr;
};

// Must outlive the transfers that use it. It goes before its endpoint, unless closing that endpoint
// is what ends them; then it goes before the worker.
class RemoteKey {
 public:
  RemoteKey(const Endpoint& endpoint, const std::string& packed);
  ~RemoteKey();
  RemoteKey(const RemoteKey&) = delete;
  RemoteKey& operator=(const RemoteKey&) = delete;

  [[nodiscard]] ucp_rkey_h get() const { return handle_; }

 private:
  ucp_rkey_h handle_ = nullptr;
};

}  // namespace dpuo::ucx
