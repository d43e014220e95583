#pragma once

#include "common/sys/fd.hpp"
#include "config/site/site_config.hpp"
#include "launcher/protocol/plugin_messages.hpp"

namespace dpuo::launcher {

struct Credentials {
  uint32_t uid = 0;
  std::vector<uint32_t> groups;  // the primary one too
};

// From the kernel.
Credentials credentials_of(const Fd& connection);

// Asks Slurm for it, if the step lacks its partition and the policy needs that.
void learn_partition(const SiteConfig& site, Step& step);

// Returns this host's entry if the site lets such a user run programs on its DPUs. Else throws,
// and names the key that forbids it.
const SiteNode& check_permission(const SiteConfig& site, const Credentials& user,
                                 const std::string& partition, const std::string& host);

}  // namespace dpuo::launcher
