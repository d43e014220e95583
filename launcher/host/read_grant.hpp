#pragma once

#include <cstdint>
#include <optional>
#include <string>

// Lets one user read a file of root's. An owner could also grow the file until its disk is full, so
// this uses an ACL, and gives the file away only on a file system that has none.
namespace dpuo::launcher {

void grant_reading(const std::string& path, uint32_t uid);

// Nothing if the file is missing.
std::optional<uint32_t> granted_reader(const std::string& path);

}  // namespace dpuo::launcher
