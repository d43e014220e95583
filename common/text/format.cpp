#define FMT_HEADER_ONLY
// Keeps the locale machinery out of the plugin, which every Slurm command loads.
#define FMT_STATIC_THOUSANDS_SEPARATOR ','
#include "common/text/format.hpp"

#include <fmt/format.h>

namespace dpuo {

std::string vsformat(fmt::string_view format, fmt::format_args args) {
  return fmt::vformat(format, args);
}

}  // namespace dpuo
