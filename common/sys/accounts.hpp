#pragma once

#include <cstdint>
#include <optional>
#include <string>

// What the machine's directory says of users and groups. It may be slow to ask.
namespace dpuo {

// The login name, or the number if there is none.
std::string user_name(uint32_t uid);
std::optional<uint32_t> group_id(const std::string& name);

}  // namespace dpuo
