#pragma once

#include <string>
#include <string_view>

// Keys, secrets and digests are raw bytes in strings.
namespace dpuo {

inline constexpr size_t kKeyBytes = 32;

std::string random_bytes(size_t count);
std::string hmac_sha256(std::string_view key, std::string_view message);

// Takes the same time wherever the two differ.
bool secrets_equal(std::string_view a, std::string_view b);

}  // namespace dpuo
