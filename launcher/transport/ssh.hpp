#pragma once

#include "config/site/site_config.hpp"
#include "launcher/transport/stream.hpp"

namespace dpuo::launcher {

enum class Traffic { requests, bulk };

// Runs the agent's relay on `host` through ssh, with its host key checked. When ssh fails, the
// stream's error is what ssh said.
std::unique_ptr<Stream> ssh_connect(const std::string& host, const LinkSettings& link,
                                    Traffic traffic);

}  // namespace dpuo::launcher
