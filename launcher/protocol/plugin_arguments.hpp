#pragma once

#include <string>
#include <vector>

#include "config/defaults.hpp"

namespace dpuo::launcher {

// The words after the plugin's path in plugstack.conf.
struct PluginArguments {
  std::string config_path = kSiteConfigPath;
  bool default_on = false;
  std::string default_options;  // for the jobs that this turns on
  std::string error;            // kept, not thrown: it must fail only the jobs that ask for offload
};

PluginArguments parse_plugin_arguments(const std::vector<std::string>& words);

}  // namespace dpuo::launcher
