#pragma once

#include <string_view>

#include "config/job/profile.hpp"

// The file that `dpu-offload-site-check --write-profile` makes. docs/configuration.md describes it.
namespace dpuo {

inline constexpr size_t kMaxProfileRows = 1024;

// The rows come sorted by kind and size. Throws Errc::invalid with "FILE:LINE: cause".
Profile parse_profile(std::string_view content, const std::string& path);

}  // namespace dpuo
