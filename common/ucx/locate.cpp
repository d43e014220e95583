#include "common/ucx/locate.hpp"

#include <dlfcn.h>

#include <vector>

#include "common/sys/error.hpp"
#include "common/sys/file.hpp"
#include "common/text/text.hpp"

namespace dpuo::ucx {
namespace {

constexpr const char* kLibucpVariable = "DPU_OFFLOAD_LIBUCP";

// Where the linker would look for a library of the program, apart from its cache.
std::vector<std::string> search_path() {
  void* program = dlopen(nullptr, RTLD_LAZY);
  Dl_serinfo size{};
  if (dlinfo(program, RTLD_DI_SERINFOSIZE, &size) != 0) return {};
  std::vector<Dl_serinfo> room(size.dls_size / sizeof size + 1, size);
  if (dlinfo(program, RTLD_DI_SERINFO, room.data()) != 0) return {};
  std::vector<std::string> folders;
  const Dl_serpath* entries = room.front().dls_serpath;
  for (unsigned i = 0; i < size.dls_cnt; ++i) folders.emplace_back(entries[i].dls_name);
  return folders;
}

}  // namespace

bool libucp_is_chosen() {
  return get_variable(kLibucpVariable).has_value();
}

std::string locate_libucp() {
  if (const auto chosen = get_variable(kLibucpVariable)) {
    if (chosen->starts_with('/') && file_exists(*chosen)) return *chosen;
    fail(Errc::not_found, "{}={} is not the full path of a file", kLibucpVariable,
         in_quotes(*chosen));
  }
  std::vector<std::string> folders = search_path();  // for a container of another layout
  folders.insert(folders.begin(), DPUO_UCX_FOLDER);
  for (const std::string& folder : folders) {
    if (std::string path = folder + "/libucp.so.0"; file_exists(path)) return path;
  }
  fail(Errc::not_found,
       "there is no libucp.so.0 in {} or on the library path. Install UCX, or set {}",
       DPUO_UCX_FOLDER, kLibucpVariable);
}

}  // namespace dpuo::ucx
