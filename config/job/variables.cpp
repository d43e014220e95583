#include "config/job/variables.hpp"

#include <algorithm>

#include "common/sys/error.hpp"
#include "common/sys/version.hpp"
#include "common/text/text.hpp"

namespace dpuo {
namespace {

constexpr std::string_view kPreloadName = "/libdpu_offload_preload.so";

}  // namespace

std::string preload_path(const std::string& prefix) {
  return sformat("{}/{}/dpu-offload{}", prefix, library_folder(), kPreloadName);
}

// client/mpi/preload/CMakeLists.txt explains the folders.
std::string preload_entry(const std::string& prefix) {
  return sformat("{}/{}/dpu-offload/before-libasan.so.d/$PLATFORM{}", prefix, library_folder(),
                 kPreloadName);
}

std::string without_preload(std::string_view value) {
  std::string list(value);
  if (list.find(kPreloadName) == std::string::npos) return list;
  std::replace(list.begin(), list.end(), ' ', ':');  // the loader takes either
  std::vector<std::string> kept;
  for (const std::string_view entry : split(list, ':')) {
    if (!entry.empty() && !entry.ends_with(kPreloadName)) kept.emplace_back(entry);
  }
  return join(kept, ":");
}

std::string with_preload(std::string_view value, const std::string& library) {
  if (library.find_first_of(": ") != std::string::npos) {
    fail(Errc::invalid, "LD_PRELOAD cannot name {}: install under a path with no space or colon",
         library);
  }
  const std::string others = without_preload(value);
  return others.empty() ? library : others + ":" + library;
}

}  // namespace dpuo
