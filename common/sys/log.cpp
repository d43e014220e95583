#include "common/sys/log.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <ctime>

#include "common/sys/error.hpp"
#include "common/text/text.hpp"

namespace dpuo {
namespace {

constexpr std::array<std::string_view, 5> kLevelNames{"error", "warning", "info", "debug", "trace"};

struct Levels {
  LogLevel general = LogLevel::info;
  std::vector<std::pair<std::string, LogLevel>> by_category;
};

// Entries are never freed, so a thread may log while the levels change or the process exits.
struct Setting {
  Levels levels;
  const Setting* earlier;
};
std::atomic<const Setting*> current_setting = nullptr;

Levels parse_levels(std::string_view text) {
  Levels levels;
  for (const std::string_view item : split(text, ',')) {
    const size_t equals = item.find('=');
    const std::string_view name = trim(item.substr(equals + 1));
    const auto* found = std::find(kLevelNames.begin(), kLevelNames.end(), name);
    if (found == kLevelNames.end()) {
      fail(Errc::invalid, "{} is not a log level; use error, warning, info, debug or trace",
           in_quotes(name));
    }
    const auto level = static_cast<LogLevel>(found - kLevelNames.begin());
    if (equals == std::string_view::npos) {
      levels.general = level;
    } else {
      levels.by_category.emplace_back(trim(item.substr(0, equals)), level);
    }
  }
  return levels;
}

// What cannot be written, as on a full disk, is dropped. The next line still starts a line.
void write_line(std::string line) {
  static std::atomic<bool> is_cut_short = false;
  const int saved = errno;
  if (is_cut_short) line.insert(0, 1, '\n');
  const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
  if (written > 0) is_cut_short = line[static_cast<size_t>(written) - 1] != '\n';
  errno = saved;
}

}  // namespace

void set_log_levels(std::string_view levels) {
  current_setting = new Setting{parse_levels(levels), current_setting};
}

void check_log_levels(std::string_view levels) {
  parse_levels(levels);
}

bool log_enabled(LogLevel level, std::string_view category) {
  const Setting* setting = current_setting;
  if (setting == nullptr) return level <= LogLevel::info;
  const Levels& levels = setting->levels;
  for (const auto& entry : levels.by_category) {
    if (entry.first == category) return level <= entry.second;
  }
  return level <= levels.general;
}

std::string log_line(LogLevel level, std::string_view category, std::string_view text) {
  return sformat("dpu-offload: {} {} {}: {}", timestamp(), kLevelNames[static_cast<size_t>(level)],
                 category, text);
}

void write_log(LogLevel level, std::string_view category, std::string_view text) {
  write_line(log_line(level, category, text) + "\n");
}

void tell_user(std::string_view text) {
  write_line(sformat("dpu-offload: {}\n", text));
}

std::string timestamp() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  tm parts{};
  gmtime_r(&now.tv_sec, &parts);
  return sformat("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", parts.tm_year + 1900, parts.tm_mon + 1,
                 parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec, now.tv_nsec / 1000000);
}

}  // namespace dpuo
