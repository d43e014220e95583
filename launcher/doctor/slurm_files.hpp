#pragma once

#include <optional>
#include <string>
#include <vector>

// Reads Slurm's own files, which needs no controller: a health check runs on every node at once.
namespace dpuo::launcher {

// SLURM_CONF, or else the first that exists of the usual places, configless Slurm's among them.
std::string find_slurm_conf();

// The last value of a key in slurm.conf and its includes; empty if it is not set.
std::string slurm_setting(const std::string& slurm_conf, const std::string& key);

// Whether a job's tasks get the memlock limit of the shell that submitted it.
bool propagates_memlock(const std::string& slurm_conf);

std::string plugstack_path(const std::string& slurm_conf);

struct PlugstackLine {
  std::string file;
  bool required = false;
  std::string plugin;
  std::vector<std::string> arguments;
};

// The lines that load our plugin, in a plugstack file and its includes.
std::vector<PlugstackLine> plugin_lines(const std::string& plugstack);

// The Slurm release, as "24.11", that a plugin file was built for.
std::string plugin_slurm_release(const std::string& plugin);

}  // namespace dpuo::launcher
