#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

namespace dpuo {

// Names with values, in order: a config's [ucx] table, or environment variables.
using Settings = std::vector<std::pair<std::string, std::string>>;

// Adds those of `more` whose names are not there yet.
inline void add_unless_set(Settings& settings, const Settings& more) {
  for (const auto& entry : more) {
    const auto same = [&](const auto& earlier) { return earlier.first == entry.first; };
    if (std::none_of(settings.begin(), settings.end(), same)) settings.push_back(entry);
  }
}

// Empty if the name is not there.
inline std::string value_of(const Settings& settings, std::string_view name) {
  for (const auto& entry : settings) {
    if (entry.first == name) return entry.second;
  }
  return "";
}

}  // namespace dpuo
