#pragma once

#include <optional>
#include <string>
#include <vector>

namespace dpuo::launcher {

// These run GNU tar until it ends, which it does when its streams do. They return its first
// complaints if it failed, and else nothing.

// Packs exactly these paths below `folder`. Those that have gone are left out if `may_vanish`.
struct Packing {
  std::string folder;
  std::vector<std::string> paths;
  bool follow_links = false;
  bool may_vanish = false;
};
std::optional<std::string> pack(const Packing& packing, int archive);

// Unpacks an archive that nobody vouches for. `folder` must be empty: only then does tar keep every
// member inside, whatever its name or the links before it.
std::optional<std::string> unpack_into(const std::string& folder, int archive, bool keep_times);

}  // namespace dpuo::launcher
