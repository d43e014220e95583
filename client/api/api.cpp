// The C API, apart from the calls that describe operations.
#include <numeric>

#include "client/api/boundary.hpp"
#include "client/api/handles.hpp"
#include "common/sys/version.hpp"

using dpuo::Errc;
using dpuo::client::guarded;
using dpuo::client::required;

static_assert(DPUO_DAEMON == dpuo::kDaemonRank && DPUO_NOTIFY_ECHO == dpuo::kEchoType);

const char* dpuo_version() {
  return dpuo::release_version();
}

dpuo_status dpuo_init(const dpuo_bootstrap* bootstrap, dpuo_context** context) {
  return guarded([&] {
    required(context, "context") = nullptr;
    auto pmix = bootstrap == nullptr ? std::make_unique<dpuo::client::Pmix>() : nullptr;
    const dpuo_bootstrap chosen = pmix ? pmix->bootstrap() : *bootstrap;
    *context = new dpuo_context(std::move(pmix), chosen);
  });
}

void dpuo_finalize(dpuo_context* context) {
  delete context;
}

dpuo_memory_path dpuo_get_memory_path(const dpuo_context* context) {
  return context->session.has_direct_path() ? DPUO_PATH_DIRECT : DPUO_PATH_THREAD;
}

int dpuo_avoids_staging(const dpuo_context* context) {
  return context->session.avoids_staging() ? 1 : 0;
}

int dpuo_supports_device_memory(const dpuo_context* context) {
  bool reaches = false;
  guarded([&] {
    const auto device = dpuo::cuda::current_device();
    reaches = device && context->session.memory().reaches(*device);
  });
  return reaches ? 1 : 0;
}

int dpuo_registers_each_post(const dpuo_context* context) {
  return context->session.memory().registers_each_post() ? 1 : 0;
}

const char* dpuo_get_transport(const dpuo_context* context) {
  return dpuo::ucx::name_of(context->session.roster().transports);
}

dpuo_status dpuo_get_service(const dpuo_context* context, uint32_t rank, dpuo_service* service) {
  return guarded([&] {
    const dpuo::Roster& roster = required(context, "context").session.roster();
    if (rank >= roster.service_of.size()) fail(Errc::invalid, "there is no world rank {}", rank);
    const uint32_t index = roster.service_of[rank];
    const dpuo::Service& found = roster.services[index];
    required(service, "service") = {index, found.dpu.c_str(), found.address.c_str(), found.port};
  });
}

dpuo_status dpuo_get_counters(dpuo_context* context, dpuo_counters* counters) {
  return guarded([&] {
    const dpuo::RankCounters got = required(context, "context").session.counters();
    required(counters, "counters") = {got.operations, got.bytes_read, got.bytes_written,
                                      got.bytes_sent, got.notifications};
  });
}

dpuo_group* dpuo_world(dpuo_context* context) {
  return context == nullptr ? nullptr : context->world();
}

dpuo_status dpuo_group_create(dpuo_context* context, const uint32_t* members, uint32_t size,
                              uint64_t tag, dpuo_group** group) {
  return guarded([&] {
    required(group, "group") = nullptr;
    if (size > required(context, "context").world()->group.members.size()) {
      fail(Errc::invalid, "a group of {} is larger than the world", size);
    }
    std::vector<uint32_t> list(size);
    if (members != nullptr) {
      list.assign(members, members + size);
    } else {
      std::iota(list.begin(), list.end(), 0);
    }
    *group = context->make_group(std::move(list), tag);
  });
}

void dpuo_group_free(dpuo_group* group) {
  if (group != nullptr) guarded([&] { group->context.free_group(group); });
}

uint32_t dpuo_group_rank(const dpuo_group* group) {
  return group->group.rank;
}

uint32_t dpuo_group_size(const dpuo_group* group) {
  return static_cast<uint32_t>(group->group.members.size());
}

dpuo_status dpuo_test(dpuo_request* request) {
  return guarded([&] {
    if (required(request, "request").is_pending()) request->context.session.progress();
    return request->status();
  });
}

dpuo_status dpuo_wait(dpuo_request* request, int timeout_ms) {
  return guarded([&] {
    const dpuo::Deadline deadline =
        timeout_ms < 0 ? dpuo::Deadline::never() : std::chrono::milliseconds(timeout_ms);
    if (required(request, "request").is_pending()) {
      request->context.session.wait(*request->run, deadline);
    }
    return request->status();
  });
}

void dpuo_request_free(dpuo_request* request) {
  if (request != nullptr) guarded([&] { request->context.free_request(request); });
}

dpuo_status dpuo_progress(dpuo_context* context) {
  return guarded([&] {
    dpuo::client::Session& session = required(context, "context").session;
    session.progress();
    return session.failed() ? dpuo::client::report(session.failure()) : DPUO_OK;
  });
}

int dpuo_get_fd(const dpuo_context* context) {
  return context == nullptr ? -1 : context->session.fd();
}

dpuo_status dpuo_arm(dpuo_context* context) {
  return guarded(
      [&] { return required(context, "context").session.arm() ? DPUO_OK : DPUO_IN_PROGRESS; });
}

dpuo_status dpuo_set_handler(dpuo_context* context, uint32_t type, dpuo_handler_fn handler,
                             void* arg) {
  return guarded([&] { required(context, "context").session.set_handler(type, {handler, arg}); });
}

dpuo_status dpuo_notify(dpuo_group* group, uint32_t destination, uint32_t type, const void* data,
                        size_t bytes, dpuo_request** request) {
  return guarded([&] {
    required(request, "request") = nullptr;
    const std::vector<uint32_t>& members = required(group, "group").group.members;
    if (bytes > 0) required(static_cast<const char*>(data), "data");
    std::vector<uint32_t> others;
    std::span<const uint32_t> destinations(&destination, 1);
    if (destination == DPUO_TO_GROUP) {
      others = members;
      others.erase(others.begin() + group->group.rank);
      destinations = others;
    } else if (destination < members.size()) {
      destinations = {&members[destination], 1};
    } else if (destination != DPUO_DAEMON) {
      fail(Errc::invalid, "rank {} is not in a group of {}", destination, members.size());
    }
    dpuo_context& context = group->context;
    auto made = std::make_unique<dpuo_request>(context);
    made->run = context.session.notify(destinations, type, {static_cast<const char*>(data), bytes});
    *request = context.keep(std::move(made));
  });
}
