#pragma once

#include <string>

// fmt's formatting core is compiled once, in format.cpp, so nothing needs libfmt at run time.
#define FMT_ASSERT(condition, message) ((void)0)
#if __has_include(<fmt/base.h>)
#include <fmt/base.h>
#else
#include <fmt/core.h>
#endif

namespace dpuo {

std::string vsformat(fmt::string_view format, fmt::format_args args);

template <class... Args>
std::string sformat(fmt::format_string<const Args&...> format, const Args&... args) {
  return vsformat(format, fmt::make_format_args(args...));
}

}  // namespace dpuo
