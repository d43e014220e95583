#pragma once

#include <memory>
#include <mutex>

#include "config/site/site_config.hpp"

namespace dpuo::launcher {

// The site config, and what is costly to work out from it.
struct Site {
  SiteConfig config;
  std::vector<std::vector<uint32_t>> near_cpus;  // for each of this host's DPUs; may be empty
};

// Reads the config again only when the file has changed.
class SiteCache {
 public:
  // Throws what is wrong with the file.
  std::shared_ptr<const Site> get(const std::string& path);

 private:
  std::mutex mutex_;
  std::string identity_;
  std::shared_ptr<const Site> site_;
  std::string error_;
};

}  // namespace dpuo::launcher
