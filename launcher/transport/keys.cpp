#include "launcher/transport/keys.hpp"

#include "common/sys/crypto.hpp"
#include "common/sys/error.hpp"
#include "common/sys/file.hpp"
#include "common/text/config_text.hpp"
#include "common/text/host_list.hpp"
#include "common/text/text.hpp"

namespace dpuo::launcher {
namespace {

constexpr std::string_view kTag = "dpu-offload-key-1";
constexpr size_t kMaxKeyFileBytes = 16384;

}  // namespace

Key new_key() {
  return {"master", random_bytes(kKeyBytes)};
}

Key derive_host_key(const Key& master, const std::string& host) {
  check_host_name(host);
  const std::string name = lower_case(short_name(host));
  return {name, hmac_sha256(master.bytes, "dpu-offload host key 1 " + name)};
}

std::string key_id(const Key& key) {
  return to_hex(hmac_sha256(key.bytes, "dpu-offload key id 1").substr(0, 8));
}

std::string format_keys(const std::vector<Key>& keys) {
  std::string text;
  for (const Key& key : keys) text += sformat("{} {} {}\n", kTag, key.label, to_hex(key.bytes));
  return text;
}

std::vector<Key> parse_keys(std::string_view content, const std::string& path) {
  const std::string text = plain_text(content);
  std::vector<Key> keys;
  size_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    if (trim(line).empty() || trim(line).starts_with('#')) continue;
    const auto words = split(trim(line), ' ');
    const std::string bytes = from_hex(words.back()).value_or("");
    // The line is not quoted: it may be most of a key.
    if (words.size() != 3 || words[0] != kTag || bytes.size() != kKeyBytes) {
      fail(Errc::invalid, "{}:{}: this is not a key that `dpu-offload key` made", path, number);
    }
    keys.push_back({std::string(words[1]), bytes});
  }
  if (keys.empty() || keys.size() > kMaxKeysInFile) {
    fail(Errc::invalid, "{} must hold from 1 to {} keys", path, kMaxKeysInFile);
  }
  return keys;
}

std::vector<Key> load_keys(const std::string& path) {
  return parse_keys(read_private_file(path, kMaxKeyFileBytes), path);
}

}  // namespace dpuo::launcher
