#pragma once

#include <string>
#include <utility>
#include <vector>

namespace dpuo {

// Names with values, in order: a config's [ucx] table, or environment variables.
using Settings = std::vector<std::pair<std::string, std::string>>;

}  // namespace dpuo
