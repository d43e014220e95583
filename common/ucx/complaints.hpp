#pragma once

#include <ucs/debug/log_def.h>

#include <string>

namespace dpuo::ucx {

// While it lives, UCX prints no error of this thread. The first is kept here instead, for the
// caller to tell or, if it knows the real cause, to drop.
class Complaints {
 public:
  // UCS_LOG_LEVEL_WARN takes the warnings too.
  explicit Complaints(ucs_log_level_t mildest = UCS_LOG_LEVEL_ERROR);
  ~Complaints();
  Complaints(const Complaints&) = delete;
  Complaints& operator=(const Complaints&) = delete;

  [[nodiscard]] bool any() const { return !first_.empty(); }
  [[nodiscard]] std::string appended_to(const std::string& text) const;
  void log() const;

 private:
  static ucs_log_func_rc_t take(const char* file, unsigned line, const char* function,
                                ucs_log_level_t level, const ucs_log_component_config_t* component,
                                const char* format, va_list arguments);

  ucs_log_level_t mildest_;
  Complaints* outer_;
  std::string first_;
};

}  // namespace dpuo::ucx
