#pragma once

#include <string>
#include <vector>

// Key files hold one key a line, "dpu-offload-key-1 LABEL HEX", and # comments. Several keys can
// be valid at once, for rotation.
namespace dpuo::launcher {

inline constexpr size_t kMaxKeysInFile = 8;

struct Key {
  std::string label;  // the host that it was derived for, or "master"
  std::string bytes;
};

Key new_key();
Key derive_host_key(const Key& master, const std::string& host);

// Names a key in public without giving it away.
std::string key_id(const Key& key);

std::string format_keys(const std::vector<Key>& keys);
std::vector<Key> parse_keys(std::string_view content, const std::string& path);

// Refuses a file that others can read.
std::vector<Key> load_keys(const std::string& path);

}  // namespace dpuo::launcher
