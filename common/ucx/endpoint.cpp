#include "common/ucx/endpoint.hpp"

#include <sched.h>

#include <memory>
#include <optional>

#include "common/sys/error.hpp"
#include "common/ucx/complaints.hpp"
#include "common/ucx/memory.hpp"

namespace dpuo::ucx {

Endpoint::Endpoint(Worker& worker, const std::string& address) : worker_(worker) {
  if (address.empty()) fail(Errc::protocol, "the peer gave no UCX address");
  ucp_ep_params_t params{};
  params.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                      UCP_EP_PARAM_FIELD_ERR_HANDLER;
  params.address = reinterpret_cast<const ucp_address_t*>(address.data());
  // Peer error handling would rule cross-memory attach out. The handler alone is enough there to
  // turn a dead rank into an error instead of an abort.
  params.err_mode = on_network() ? UCP_ERR_HANDLING_MODE_PEER : UCP_ERR_HANDLING_MODE_NONE;
  params.err_handler.arg = this;
  params.err_handler.cb = [](void* self, ucp_ep_h /*endpoint*/, ucs_status_t status) {
    static_cast<Endpoint*>(self)->status_ = status;
  };
  // The peer may just have ended for a reason of its own, which the caller then tells instead.
  const Complaints complaints;
  try {
    check(ucp_ep_create(worker.get(), &params, &handle_), "connect");
  } catch (const Error& error) {
    throw Error(error.code(), complaints.appended_to(error.what()));
  }
  complaints.log();
}

Endpoint::~Endpoint() {
  ucp_request_param_t mode{};
  mode.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
  // Forcing puts a queue pair into its error state. Over TCP it only closes the socket.
  const bool in_order = quiet_ && status_ == UCS_OK && worker_.context().uses_rdma();
  mode.flags = on_network() && !in_order ? UCP_EP_CLOSE_FLAG_FORCE : 0;
  worker_.submit(mode, nullptr, [&](auto* params) { return ucp_ep_close_nbx(handle_, params); });
}

void Endpoint::send(unsigned id, std::string_view header, std::span<const char> payload, bool eager,
                    Completion done) {
  ucp_request_param_t options = worker_.describe(payload);
  if (eager) {
    options.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    options.flags = UCP_AM_SEND_FLAG_EAGER;
  }
  worker_.submit(options, std::move(done), [&](auto* params) {
    return ucp_am_send_nbx(handle_, id, header.data(), header.size(), payload.data(),
                           payload.size(), params);
  });
}

void Endpoint::send(unsigned id, std::string_view header, const HostRange& payload,
                    Completion done) {
  ucp_request_param_t options = Worker::describe(payload);
  options.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
  options.flags = UCP_AM_SEND_FLAG_RNDV;
  worker_.submit(options, std::move(done), [&](auto* params) {
    return ucp_am_send_nbx(handle_, id, header.data(), header.size(),
                           reinterpret_cast<const void*>(payload.address), payload.bytes, params);
  });
}

bool Endpoint::try_send(unsigned id, std::string_view header, std::span<const char> payload) {
  ucp_request_param_t params = worker_.describe(payload);
  params.op_attr_mask |= UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL;
  return ucp_am_send_nbx(handle_, id, header.data(), header.size(), payload.data(), payload.size(),
                         &params) == nullptr;
}

void Endpoint::read(std::span<char> into, uint64_t address, const RemoteKey& key, Completion done) {
  worker_.submit(worker_.describe(into), std::move(done), [&](auto* params) {
    return ucp_get_nbx(handle_, into.data(), into.size(), address, key.get(), params);
  });
}

void Endpoint::write(std::span<const char> from, uint64_t address, const RemoteKey& key,
                     Completion done) {
  worker_.submit(worker_.describe(from), std::move(done), [&](auto* params) {
    return ucp_put_nbx(handle_, from.data(), from.size(), address, key.get(), params);
  });
}

void Endpoint::flush(Completion done) {
  worker_.submit({}, std::move(done),
                 [&](auto* params) { return ucp_ep_flush_nbx(handle_, params); });
}

bool Endpoint::flush_now(Deadline deadline) {
  const auto result = std::make_shared<std::optional<ucs_status_t>>();
  flush([result](ucs_status_t status) { *result = status; });
  while (!result->has_value() && !deadline.passed()) {
    if (!worker_.progress()) sched_yield();
  }
  return *result == UCS_OK;
}

}  // namespace dpuo::ucx
