#pragma once

#include <string_view>

#include "common/text/format.hpp"

// Logging to standard error, one write per line. The category is a word such as "attach" or "peer".
namespace dpuo {

enum class LogLevel { error, warning, info, debug, trace };

// A level for all, then levels for single categories: "info" or "warning,peer=debug". Throws
// Errc::invalid. The default is "info".
void set_log_levels(std::string_view levels);
void check_log_levels(std::string_view levels);

bool log_enabled(LogLevel level, std::string_view category);
std::string log_line(LogLevel level, std::string_view category, std::string_view text);
void write_log(LogLevel level, std::string_view category, std::string_view text);

template <LogLevel kLevel>
struct Logger {
  template <class... Args>
  void operator()(std::string_view category, fmt::format_string<const Args&...> format,
                  const Args&... args) const {
#ifndef DPUO_TRACE
    if constexpr (kLevel == LogLevel::trace) return;
#endif
    if (log_enabled(kLevel, category)) write_log(kLevel, category, sformat(format, args...));
  }
};

inline constexpr Logger<LogLevel::error> log_error;
inline constexpr Logger<LogLevel::warning> log_warning;
inline constexpr Logger<LogLevel::info> log_info;
inline constexpr Logger<LogLevel::debug> log_debug;
inline constexpr Logger<LogLevel::trace> log_trace;  // only in builds with DPUO_TRACE

// A message for the user, with "dpu-offload: " in front and no time or level.
void tell_user(std::string_view text);

// Now in UTC, as "2030-01-31T12:00:00.000Z".
std::string timestamp();

}  // namespace dpuo
