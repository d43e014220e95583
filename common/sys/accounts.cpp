#include "common/sys/accounts.hpp"

#include <grp.h>
#include <pwd.h>

#include <array>
#include <cerrno>
#include <vector>

namespace dpuo {

std::string user_name(uint32_t uid) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 8192> strings{};
  getpwuid_r(uid, &entry, strings.data(), strings.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(uid);
}

std::optional<uint32_t> group_id(const std::string& name) {
  constexpr size_t kMaxGroupBytes = size_t{64} << 20;  // the entry lists every member
  group entry{};
  group* found = nullptr;
  std::vector<char> strings(8192);
  while (getgrnam_r(name.c_str(), &entry, strings.data(), strings.size(), &found) == ERANGE &&
         strings.size() < kMaxGroupBytes) {
    strings.resize(4 * strings.size());
  }
  return found != nullptr ? std::optional<uint32_t>(found->gr_gid) : std::nullopt;
}

}  // namespace dpuo
