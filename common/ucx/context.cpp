#include "common/ucx/context.hpp"

#include <sys/resource.h>
#include <sys/stat.h>
#include <ucm/api/ucm.h>
#include <unistd.h>

#include <cstdio>
#include <memory>
#include <mutex>

#include "common/sys/error.hpp"
#include "common/sys/file.hpp"
#include "common/sys/signals.hpp"
#include "common/text/text.hpp"

namespace dpuo::ucx {
namespace {

// DPU_OFFLOAD_UCX_NAME reaches only our contexts, while UCX_NAME reaches the MPI library's too.
constexpr const char* kVariablePrefix = "DPU_OFFLOAD";

std::optional<std::string> own_variable(const std::string& name) {
  return get_variable(sformat("{}_UCX_{}", kVariablePrefix, name).c_str());
}

// Only the wire-up uses the queue, whose default of 4 MiB takes milliseconds to set up.
Settings shared_memory_settings() {
  return {{"TLS", "sysv,cma"},
          {"NET_DEVICES", "all"},
          {"PROTO_ENABLE", "y"},
          {"SYSV_FIFO_SIZE", "16"},
          {"SYSV_RX_BUFS_GROW", "32"}};
}

void modify(ucp_config_t* config, const std::string& name, const std::string& value) {
  if (ucp_config_modify(config, name.c_str(), value.c_str()) != UCS_OK) {
    fail(Errc::invalid, "UCX refuses the setting {}={}", name, in_quotes(value));
  }
}

// UCX has no call to read a setting back, and it may have come from a variable or a file.
std::string printed(const ucp_config_t* config) {
  char* text = nullptr;
  size_t size = 0;
  FILE* stream = open_memstream(&text, &size);
  if (stream == nullptr) fail_errno("cannot read UCX's settings");
  ucp_config_print(config, stream, nullptr, UCS_CONFIG_PRINT_CONFIG);
  std::fclose(stream);
  const std::unique_ptr<char, decltype(&std::free)> owner(text, std::free);
  return {text, size};
}

Circumstances circumstances(const ucp_config_t* config) {
  Circumstances here{.adapters = Adapters::find(), .ucx_minor = minor_version()};
  const std::string text = printed(config);
  for (const std::string_view line : split(text, '\n')) {
    const std::string_view name = line.substr(0, line.find('=') + 1);
    if (name.ends_with("UCX_NET_DEVICES=")) here.net_devices = line.substr(name.size());
    if (name.ends_with("UCX_TLS=")) here.tls = line.substr(name.size());
  }
  if (here.adapters.ports.empty()) return here;
  here.hears_of_munmap = ucm_test_external_events(UCM_EVENT_VM_UNMAPPED) == UCS_OK;
  if (rlimit limit{}; getrlimit(RLIMIT_MEMLOCK, &limit) == 0) here.memlock = limit.rlim_cur;
  return here;
}

// Returns whether the context will use RDMA.
bool configure_network(ucp_config_t* config, const Settings& site, const Purpose& purpose) {
  if (!own_variable("TLS")) modify(config, "TLS", "^sm,self");
  for (const auto& [name, value] : site) {
    if ((name == "TLS" || name == "NET_DEVICES") && !own_variable(name)) {
      modify(config, name, value);
    }
  }
  const Tuning tuning = tune(purpose, circumstances(config));
  for (const auto& [name, value] : tuning.settings) {
    if (!own_variable(name)) modify(config, name, value);
  }
  for (const auto& [name, value] : site) {
    if (!own_variable(name)) modify(config, name, value);
  }
  if (tuning.net_devices) modify(config, "NET_DEVICES", *tuning.net_devices);
  return tuning.uses_rdma;
}

ino_t namespace_id(const char* path) {
  struct stat status {};
  return stat(path, &status) == 0 ? status.st_ino : 0;
}

}  // namespace

unsigned minor_version() {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned patch = 0;
  ucp_get_version(&major, &minor, &patch);
  return minor;
}

void check(ucs_status_t status, const char* action) {
  if (status == UCS_OK) return;
  fail(status == UCS_ERR_NO_MEMORY ? Errc::limit : Errc::system, "UCX cannot {}: {}", action,
       lower_case(ucs_status_string(status)));
}

std::string shared_memory_domain() {
  const std::string boot_id = "/proc/sys/kernel/random/boot_id";
  // Before 1.17, UCX emulates get and put in software even where it could use the kernel.
  if (minor_version() < 17 || !file_exists(boot_id)) return {};
  return sformat("{} {} {} {}", trim(read_file(boot_id, 64)), namespace_id("/proc/self/ns/ipc"),
                 namespace_id("/proc/self/ns/pid"), geteuid());
}

Context::Context(Reach reach, const Settings& site, const Purpose& purpose) : reach_(reach) {
  ucp_config_t* raw = nullptr;
  check(ucp_config_read(kVariablePrefix, nullptr, &raw), "read its settings");
  const std::unique_ptr<ucp_config_t, decltype(&ucp_config_release)> config(raw,
                                                                            ucp_config_release);
  ucp_params_t params{};
  params.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED;
  params.features = UCP_FEATURE_AM;
  params.mt_workers_shared = 1;
  if (reach == Reach::network) {
    params.features |= UCP_FEATURE_WAKEUP;
    uses_rdma_ = configure_network(raw, site, purpose);
  } else {
    for (const auto& [name, value] : shared_memory_settings()) modify(raw, name, value);
  }
  // With this feature, whoever reaches UCX's TCP port can have get and put emulated.
  if (reach == Reach::shared_memory || uses_rdma_) params.features |= UCP_FEATURE_RMA;
#if DPUO_UCX_EXPORTS
  // This one rules TCP out.
  if (purpose.imports_memory && uses_rdma_) params.features |= UCP_FEATURE_EXPORTED_MEMH;
#endif
  // The first contexts load UCX's modules and patch the process's memory calls, so they take turns.
  static std::mutex starting;
  const std::lock_guard lock(starting);
  const SignalsBlocked for_its_threads;
  check(ucp_init(&params, raw, &handle_), "start (check NET_DEVICES and TLS under [ucx])");
}

Context::~Context() {
  ucp_cleanup(handle_);
}

bool Context::supports_cuda() const {
  ucp_context_attr_t attributes{};
  attributes.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES;
  return ucp_context_query(handle_, &attributes) == UCS_OK &&
         (attributes.memory_types & (uint64_t{1} << UCS_MEMORY_TYPE_CUDA)) != 0;
}

}  // namespace dpuo::ucx
