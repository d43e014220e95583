#include "launcher/host/programs/permission.hpp"

#include <algorithm>

#include "common/sys/accounts.hpp"
#include "common/text/text.hpp"
#include "launcher/host/slurm_state.hpp"
#include "launcher/protocol/resident.hpp"

namespace dpuo::launcher {

Credentials credentials_of(const Fd& connection) {
  const ucred peer = peer_of(connection);
  socklen_t bytes = 0;
  getsockopt(connection.get(), SOL_SOCKET, SO_PEERGROUPS, nullptr, &bytes);  // tells the size
  Credentials user{peer.uid, std::vector<uint32_t>(bytes / sizeof(gid_t))};
  if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERGROUPS, user.groups.data(), &bytes) != 0) {
    fail_errno("cannot tell the caller's groups");
  }
  user.groups.push_back(peer.gid);
  return user;
}

void learn_partition(const SiteConfig& site, Step& step) {
  const Policy& policy = site.policy;
  if (policy.user_programs && !policy.allowed_partitions.empty() && step.partition.empty()) {
    ask_job_facts(step);
  }
}

const SiteNode& check_permission(const SiteConfig& site, const Credentials& user,
                                 const std::string& partition, const std::string& host) {
  const Policy& policy = site.policy;
  if (!policy.user_programs) {
    fail(Errc::denied,
         "the site does not allow users' programs on the DPUs. An administrator can set "
         "policy.user_programs = true in site.toml");
  }
  const auto is_member = [&](const std::string& name) {
    const std::optional<uint32_t> group = group_id(name);
    return group && std::ranges::count(user.groups, *group) > 0;
  };
  if (!policy.program_groups.empty() && std::ranges::none_of(policy.program_groups, is_member)) {
    fail(Errc::denied,
         "policy.user_programs in site.toml allows programs on the DPUs only to the members of {}",
         join(policy.program_groups, ", "));
  }
  const std::vector<std::string>& allowed = policy.allowed_partitions;
  if (!allowed.empty() && std::ranges::count(allowed, partition) == 0) {
    fail(Errc::denied,
         "policy.allowed_partitions in site.toml allows the DPUs only in {}, not in {}",
         join(allowed, ", "), partition);
  }
  const SiteNode* node = site.map.find(host);
  if (node == nullptr) fail(Errc::not_found, "the site config gives this node no DPU");
  return *node;
}

}  // namespace dpuo::launcher
