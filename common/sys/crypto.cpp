#include "common/sys/crypto.hpp"

#include <sys/random.h>

#include "common/sys/error.hpp"
#include "common/sys/sha256.hpp"

namespace dpuo {

std::string random_bytes(size_t count) {
  std::string bytes(count, '\0');
  for (size_t filled = 0; filled < count;) {
    const ssize_t got = getrandom(&bytes[filled], count - filled, 0);
    if (got < 0 && errno != EINTR) fail_errno("cannot get random bytes");
    if (got > 0) filled += static_cast<size_t>(got);
  }
  return bytes;
}

// RFC 2104.
std::string hmac_sha256(std::string_view key, std::string_view message) {
  const auto masked_key = [&](char mask) {
    std::string block = key.size() > kSha256BlockBytes ? sha256(key) : std::string(key);
    block.resize(kSha256BlockBytes);
    for (char& byte : block) byte = static_cast<char>(byte ^ mask);
    return block;
  };
  return sha256(masked_key(0x5c) + sha256(masked_key(0x36).append(message)));
}

bool secrets_equal(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  volatile int differences = 0;  // so that the compiler cannot stop at the first
  for (size_t i = 0; i < a.size(); ++i) differences = differences | (a[i] ^ b[i]);
  return differences == 0;
}

}  // namespace dpuo
