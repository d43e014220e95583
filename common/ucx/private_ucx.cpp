#include "common/ucx/private_ucx.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <list>
#include <mutex>
#include <utility>

#include "common/sys/file.hpp"
#include "common/sys/rdma.hpp"
#include "common/ucx/memory_events.hpp"

namespace dpuo::ucx {
namespace {

using Setting = std::pair<std::string_view, const char*>;

// UCX reads these as it loads. Its hooks would overwrite the MPI's own.
constexpr Setting kQuietSettings[] = {{"UCX_MEM_EVENTS", "n"},          {"UCX_MEMTYPE_CACHE", "n"},
                                      {"UCX_HANDLE_ERRORS", "none"},    {"UCX_ERROR_SIGNALS", ""},
                                      {"UCX_DEBUG_SIGNO", "0"},         {"UCX_VFS_ENABLE", "n"},
                                      {"UCX_WARN_UNUSED_ENV_VARS", "n"}};
constexpr Setting kWithoutCache[] = {{"UCX_IB_REG_METHODS", "direct"}, {"UCX_RCACHE_ENABLE", "n"}};

// The job's variables that limit UCX or describe the fabric. The others tune the MPI's use of UCX,
// and may be meant for another release.
constexpr std::string_view kJobsVariables[] = {
    "UCX_TLS",  "UCX_NET_DEVICES", "UCX_IB_",  "UCX_RC_",     "UCX_DC_",       "UCX_UD_",
    "UCX_TCP_", "UCX_RCACHE_",     "UCX_LOG_", "UCX_MODULES", "UCX_CONFIG_DIR"};

// UCX looks this up in each module.
constexpr std::string_view kModuleStart = "ucs_module_global_init";

struct Copies {
  std::recursive_mutex mutex;  // a library's constructor loads modules
  std::list<PrivateLibrary> libraries;
};

Copies& copies() {
  static auto& all = *new Copies;  // UCX's destructors run after ours
  return all;
}

bool is_part_of_ucx(std::string_view name) {
  return name.starts_with("libuc") && name.find_first_of("mpst", 5) == 5;
}

// A module brings libraries that are not private. Those for CUDA would also start its driver, and
// register host memory with it.
bool is_useful(std::string_view name) {
  name = name.substr(0, name.find('.'));
  return name == "libuct_cma" ||
         ((name == "libuct_ib" || name == "libuct_ib_mlx5") && has_rdma_device());
}

const PrivateLibrary& copy_of(const std::string& path);

const char* getenv_for_ucx(const char* name) {
  for (const auto& [setting, value] : kQuietSettings) {
    if (setting == name) return value;
  }
  for (const auto& [setting, value] : kWithoutCache) {
    if (setting == name && !program_reports_unmapping()) return value;
  }
  const auto begins = [name](std::string_view start) {
    return std::string_view(name).starts_with(start);
  };
  return !begins("UCX_") || std::ranges::any_of(kJobsVariables, begins) ? std::getenv(name)
                                                                        : nullptr;
}

void* dlopen_for_ucx(const char* path, int flags) {
  if (path == nullptr || !is_part_of_ucx(file_name(path))) return dlopen(path, flags);
  try {
    return is_useful(file_name(path)) && file_exists(path) ? copy_of(path).handle() : nullptr;
  } catch (const std::exception&) {
    return nullptr;  // UCX does without a module that it cannot load
  }
}

// UCX finds its modules and settings from the path of its own file.
int dladdr_for_ucx(const void* address, Dl_info* info) {
  const int found = dladdr(address, info);
  if (found == 0 || info->dli_fname == nullptr) return found;
  const std::lock_guard lock(copies().mutex);
  for (const PrivateLibrary& library : copies().libraries) {
    if (library.path_of_copy() == info->dli_fname) info->dli_fname = library.path().c_str();
  }
  return found;
}

const PrivateLibrary& copy_of(const std::string& path) {
  const std::lock_guard lock(copies().mutex);
  std::list<PrivateLibrary>& libraries = copies().libraries;
  for (const PrivateLibrary& library : libraries) {
    if (file_name(library.path()) == file_name(path)) return library;
  }
  const auto library = libraries.emplace(libraries.end(), path);
  const auto beside = [&](const std::string& soname) {
    return is_part_of_ucx(soname) ? &copy_of(parent_folder(path) + "/" + soname) : nullptr;
  };
  try {
    library->load(beside,
                  {{"getenv", reinterpret_cast<void*>(getenv_for_ucx)},
                   {"dlopen", reinterpret_cast<void*>(dlopen_for_ucx)},
                   {"dladdr", reinterpret_cast<void*>(dladdr_for_ucx)},
                   {"ucm_set_event_handler", reinterpret_cast<void*>(subscribe)},
                   {"ucm_unset_event_handler", reinterpret_cast<void*>(unsubscribe)}},
                  kModuleStart);
  } catch (...) {
    libraries.erase(library);
    throw;
  }
  return *library;
}

}  // namespace

const PrivateLibrary& load_private_ucx(const std::string& libucp) {
  return copy_of(libucp);
}

}  // namespace dpuo::ucx
