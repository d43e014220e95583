#pragma once

#include <cstdint>
#include <string>

namespace dpuo::launcher {

// Tells whether two files are the same, where nobody tries to deceive. It covers a regular file's
// content and whether it is executable, or a link's target. It is 0 for anything else.
uint64_t content_digest(const std::string& path);

}  // namespace dpuo::launcher
