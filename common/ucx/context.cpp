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
#include "common/ucx/exports.hpp"

namespace dpuo::ucx {
namespace {

// DPU_OFFLOAD_UCX_NAME reaches only our contexts, while UCX_NAME reaches the MPI library's too.
constexpr const char* kVariablePrefix = "DPU_OFFLOAD";

std::optional<std::string> own_variable(const std::string& name) {
  return get_variable(sformat("{}_UCX_{}", kVariablePrefix, name).c_str());
}

using Config = std::unique_ptr<ucp_config_t, decltype(&ucp_config_release)>;

Config read_config() {
  ucp_config_t* config = nullptr;
  check(ucp_config_read(kVariablePrefix, nullptr, &config), "read its settings");
  return {config, ucp_config_release};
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

// Our own variable has replaced the job's in `config_text`, and replaces the site's too.
std::vector<Limit> limits_on(const std::string& name, const std::string& config_text,
                             const Settings& site) {
  if (const auto own = own_variable(name)) {
    return {{sformat("{}_UCX_{}", kVariablePrefix, name), *own}};
  }
  std::vector<Limit> limits;
  for (const std::string_view line : split(config_text, '\n')) {
    const size_t equals = line.find('=');
    if (equals == line.npos || !line.substr(0, equals).ends_with("UCX_" + name)) continue;
    limits.push_back({"UCX_" + name, std::string(line.substr(equals + 1))});
  }
  for (const auto& [setting, value] : site) {
    if (setting == name) limits.push_back({name + " under [ucx]", value});
  }
  return limits;
}

Circumstances circumstances(const Purpose& purpose, const Settings& site) {
  Circumstances here{.site = site, .ucx_minor = minor_version()};
  if ((purpose.transports & kRdma) == 0) return here;
  here.limits = read_limits(site);
  here.ports = find_ports();
  // Open MPI can tell UCX that it reports munmap(), and then stop doing so.
  here.hears_of_munmap = ucm_test_external_events(UCM_EVENT_VM_UNMAPPED) == UCS_OK;
  if (rlimit limit{}; getrlimit(RLIMIT_MEMLOCK, &limit) == 0) here.memlock = limit.rlim_cur;
  return here;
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

Limits read_limits(const Settings& site) {
  const std::string text = printed(read_config().get());
  return {limits_on("TLS", text, site), limits_on("NET_DEVICES", text, site)};
}

Context::Context(const Purpose& purpose, const Settings& site) : transports_(purpose.transports) {
  const Config config = read_config();
  const Tuning tuning = tune(purpose, circumstances(purpose, site));
  for (const auto& [name, value] : tuning.preferred) {
    if (!own_variable(name)) modify(config.get(), name, value);
  }
  for (const auto& [name, value] : tuning.fixed) modify(config.get(), name, value);

  ucp_params_t params{};
  params.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED;
  params.features = UCP_FEATURE_AM;
  params.mt_workers_shared = 1;
  if (on_network()) params.features |= UCP_FEATURE_WAKEUP;
  if (can_get_and_put()) params.features |= UCP_FEATURE_RMA;
  if (purpose.imports_memory && (transports_ & kRc) != 0 && has_exports()) {
    params.features |= kFeatureExportedMemory;
  }
  // The first contexts load UCX's modules and patch the process's memory calls, so they take turns.
  static std::mutex starting;
  const std::lock_guard lock(starting);
  const SignalsBlocked for_its_threads;
  check(ucp_init(&params, config.get(), &handle_), "start (check NET_DEVICES and TLS under [ucx])");
}

Context::~Context() {
  ucp_cleanup(handle_);
}

}  // namespace dpuo::ucx
