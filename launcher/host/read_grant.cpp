#include "launcher/host/read_grant.hpp"

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/sys/error.hpp"
#include "common/wire/wire.hpp"

namespace dpuo::launcher {
namespace {

constexpr const char* kAttribute = "system.posix_acl_access";

// The kernel's layout, which is little-endian like our own codec.
struct AclEntry {
  uint16_t tag = 0;
  uint16_t permissions = 0;
  uint32_t id = UINT32_MAX;
  void fields(auto& io) { io(tag, permissions, id); }
};
using Acl = std::pair<uint32_t, std::array<AclEntry, 5>>;

}  // namespace

void grant_reading(const std::string& path, uint32_t uid) {
  const std::string acl = wire::encode(Acl{POSIX_ACL_XATTR_VERSION,
                                           {{{ACL_USER_OBJ, ACL_READ | ACL_WRITE},
                                             {ACL_USER, ACL_READ, uid},
                                             {ACL_GROUP_OBJ},
                                             {ACL_MASK, ACL_READ},
                                             {ACL_OTHER}}}});
  if (lsetxattr(path.c_str(), kAttribute, acl.data(), acl.size(), 0) == 0) return;
  if (errno != ENOTSUP || chmod(path.c_str(), 0400) != 0 || lchown(path.c_str(), uid, 0) != 0) {
    fail_errno("cannot let uid {} read {}", uid, path);
  }
}

std::optional<uint32_t> granted_reader(const std::string& path) {
  std::string acl = wire::encode(Acl{});
  if (lgetxattr(path.c_str(), kAttribute, acl.data(), acl.size()) > 0) {
    return wire::decode<Acl>(acl).second[1].id;
  }
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 ? std::optional(status.st_uid) : std::nullopt;
}

}  // namespace dpuo::launcher
