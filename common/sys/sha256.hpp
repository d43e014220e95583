#pragma once

#include <string>
#include <string_view>

namespace dpuo {

inline constexpr size_t kSha256BlockBytes = 64;

// FIPS 180-4. Not OpenSSL's: a libcrypto that we brought into a program would take the place of the
// one that the program loads later.
std::string sha256(std::string_view message);

}  // namespace dpuo
