// UCX's functions for code that runs inside a user's program, which must not be linked to UCX. The
// first call loads it.
#include <dlfcn.h>
#include <ucm/api/ucm.h>
#include <ucp/api/ucp.h>
#include <ucs/debug/log_def.h>

#include <mutex>

#include "common/sys/error.hpp"
#include "common/sys/jump.hpp"
#include "common/sys/signals.hpp"
#include "common/ucx/exports.hpp"
#include "common/ucx/locate.hpp"
#include "common/ucx/memory_events.hpp"
#include "common/ucx/private_ucx.hpp"

#define DPUO_UCX_FUNCTIONS(X)       \
  X(ucm_test_external_events)       \
  X(ucp_am_data_release)            \
  X(ucp_am_recv_data_nbx)           \
  X(ucp_am_send_nbx)                \
  X(ucp_cleanup)                    \
  X(ucp_config_modify)              \
  X(ucp_config_print)               \
  X(ucp_config_read)                \
  X(ucp_config_release)             \
  X(ucp_context_query)              \
  X(ucp_ep_close_nbx)               \
  X(ucp_ep_create)                  \
  X(ucp_ep_flush_nbx)               \
  X(ucp_ep_rkey_unpack)             \
  X(ucp_get_nbx)                    \
  X(ucp_get_version)                \
  X(ucp_init_version)               \
  X(ucp_mem_map)                    \
  X(ucp_mem_unmap)                  \
  X(ucp_put_nbx)                    \
  X(ucp_request_cancel)             \
  X(ucp_request_free)               \
  X(ucp_rkey_buffer_release)        \
  X(ucp_rkey_destroy)               \
  X(ucp_rkey_pack)                  \
  X(ucp_worker_arm)                 \
  X(ucp_worker_create)              \
  X(ucp_worker_destroy)             \
  X(ucp_worker_get_address)         \
  X(ucp_worker_get_efd)             \
  X(ucp_worker_progress)            \
  X(ucp_worker_release_address)     \
  X(ucp_worker_set_am_recv_handler) \
  X(ucp_worker_signal)              \
  X(ucs_log_push_handler)           \
  X(ucs_status_string)

// An older UCX lacks these. They are called only after ucp_get_version() has told of a newer one.
#if DPUO_UCX_EXPORTS
#define DPUO_NEWER_UCX_FUNCTIONS(X) X(ucp_memh_buffer_release) X(ucp_memh_pack)
#else
#define DPUO_NEWER_UCX_FUNCTIONS(X)
#endif

namespace dpuo::ucx {
namespace {

void load_once();

template <auto* kTarget, class Result, class... Args>
Result load_and_call(Args... args) {
  load_once();
  return (*kTarget)(args...);
}

}  // namespace

#define DPUO_DEFINE(name)                                                                     \
  extern "C" {                                                                                \
  __attribute__((used)) decltype(&name) dpuo_##name = &load_and_call<&dpuo_##name>;           \
  }                                                                                           \
  asm(".pushsection .text\n .balign 16\n .globl " #name "\n .hidden " #name "\n .type " #name \
      ", %function\n" #name ":\n" DPUO_JUMP_THROUGH("dpuo_" #name) ".popsection");
DPUO_UCX_FUNCTIONS(DPUO_DEFINE)
DPUO_NEWER_UCX_FUNCTIONS(DPUO_DEFINE)

namespace {

void load() {
  const std::string path = locate_libucp();
  // The program's own copy would bring its CUDA modules and the job's settings into our contexts.
  void* shared = libucp_is_chosen() ? dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  const SignalsBlocked for_its_threads;
  const PrivateLibrary* own = shared == nullptr ? &load_private_ucx(path) : nullptr;
  const auto find = [&](const char* name) {
    return own != nullptr ? own->find(name) : dlsym(shared, name);
  };
  const auto require = [&](const char* name) {
    if (find(name) != nullptr) return;
    fail(Errc::version, "{} lacks {}; it needs UCX 1.12 or later", path, name);
  };
#define DPUO_CHECK(name) require(#name);
#define DPUO_BIND(name) dpuo_##name = reinterpret_cast<decltype(&name)>(find(#name));
  DPUO_UCX_FUNCTIONS(DPUO_CHECK)
  DPUO_UCX_FUNCTIONS(DPUO_BIND)
  DPUO_NEWER_UCX_FUNCTIONS(DPUO_BIND)
  if (own == nullptr) return;
  ucx_is_private = true;
  dpuo_ucm_test_external_events = [](int /*events*/) {
    return program_reports_unmapping() ? UCS_OK : UCS_ERR_UNSUPPORTED;
  };
}

void load_once() {
  static std::mutex mutex;
  static bool loaded = false;
  const std::lock_guard lock(mutex);
  if (!loaded) load();
  loaded = true;
}

}  // namespace
}  // namespace dpuo::ucx
