#pragma once

#include "common/sys/process.hpp"

namespace dpuo::launcher {

// Runs GNU tar until it ends, which it does when its streams do. Returns its first complaints if it
// failed, and else nothing.
std::optional<std::string> run_tar(const std::vector<std::string>& arguments, int input, int output,
                                   std::function<bool()> prepare = nullptr);

// Unpacks an archive that nobody vouches for. `folder` must be empty: only then does tar keep every
// member inside, whatever its name or the links before it.
std::optional<std::string> unpack_into(const std::string& folder, int archive, bool keep_times);

}  // namespace dpuo::launcher
