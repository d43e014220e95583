#include "launcher/doctor/slurm_files.hpp"

#include <dlfcn.h>
#include <glob.h>

#include <algorithm>
#include <functional>

#include "common/sys/error.hpp"
#include "common/sys/file.hpp"
#include "common/text/config_text.hpp"
#include "common/text/text.hpp"

namespace dpuo::launcher {
namespace {

using Words = std::vector<std::string>;

Words words_of(std::string_view line) {
  std::string text(line.substr(0, line.find('#')));
  std::replace(text.begin(), text.end(), '\t', ' ');
  Words words;
  for (const std::string_view word : split(text, ' ')) {
    if (!trim(word).empty()) words.emplace_back(trim(word));
  }
  return words;
}

std::string beside(const std::string& file, const std::string& path) {
  return path.starts_with('/') ? path : parent_folder(file) + "/" + path;
}

Words matching_files(const std::string& pattern) {
  glob_t found{};
  Words paths;
  if (glob(pattern.c_str(), 0, nullptr, &found) == 0) {
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  globfree(&found);
  return paths;
}

// Both files spell an include the same way.
void each_line(const std::string& path, int depth,
               const std::function<void(const std::string&, const Words&)>& visit) {
  constexpr int kMaxDepth = 8;
  if (depth > kMaxDepth) fail(Errc::limit, "{}: includes nest over {} deep", path, kMaxDepth);
  const std::string text = read_file(path, kMaxConfigBytes);
  for (const std::string_view line : split(text, '\n')) {
    const Words words = words_of(line);
    if (words.size() == 2 && lower_case(words[0]) == "include") {
      for (const std::string& included : matching_files(beside(path, words[1]))) {
        each_line(included, depth + 1, visit);
      }
    } else if (!words.empty()) {
      visit(path, words);
    }
  }
}

}  // namespace

std::string find_slurm_conf() {
  if (auto path = get_variable("SLURM_CONF")) return *path;
  for (const char* path :
       {"/etc/slurm/slurm.conf", "/usr/local/etc/slurm.conf", "/run/slurm/conf/slurm.conf"}) {
    if (file_exists(path)) return path;
  }
  fail(Errc::not_found, "cannot find slurm.conf");
}

std::string slurm_setting(const std::string& slurm_conf, const std::string& key) {
  const std::string start = lower_case(key) + "=";
  std::string value;
  each_line(slurm_conf, 0, [&](const std::string&, const Words& words) {
    for (const std::string& word : words) {
      if (lower_case(word).starts_with(start)) value = word.substr(start.size());
    }
  });
  std::erase(value, '"');
  return value;
}

bool propagates_memlock(const std::string& slurm_conf) {
  const auto covers = [](const std::string& list) {
    return list == "ALL" || list.find("MEMLOCK") != std::string::npos;
  };
  // Slurm ignores the other key if this one is set.
  const std::string except = slurm_setting(slurm_conf, "PropagateResourceLimitsExcept");
  if (!except.empty()) return !covers(except);
  const std::string only = slurm_setting(slurm_conf, "PropagateResourceLimits");
  return only.empty() || covers(only);
}

std::string plugstack_path(const std::string& slurm_conf) {
  const std::string setting = slurm_setting(slurm_conf, "PlugStackConfig");
  return beside(slurm_conf, setting.empty() ? "plugstack.conf" : setting);
}

std::vector<PlugstackLine> plugin_lines(const std::string& plugstack) {
  std::vector<PlugstackLine> lines;
  if (!file_exists(plugstack)) return lines;
  each_line(plugstack, 0, [&](const std::string& file, const Words& words) {
    if (words.size() < 2 || !words[1].ends_with("spank_dpu_offload.so")) return;
    lines.push_back({file, words[0] == "required", words[1], {words.begin() + 2, words.end()}});
  });
  return lines;
}

std::string plugin_slurm_release(const std::string& plugin) {
  // Lazily, since the functions that it imports exist only inside Slurm's programs. It stays
  // loaded, since its own C++ runtime never frees its reserve.
  void* library = dlopen(plugin.c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr) fail(Errc::not_found, "cannot load the plugin: {}", dlerror());
  const auto* version = static_cast<const unsigned*>(dlsym(library, "plugin_version"));
  const unsigned number = version != nullptr ? *version : 0;
  dlclose(library);
  if (number == 0) fail(Errc::invalid, "{} is not a Slurm plugin", plugin);
  return sformat("{}.{:02}", number >> 16, (number >> 8) & 0xff);
}

}  // namespace dpuo::launcher
