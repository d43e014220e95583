#include "common/ucx/complaints.hpp"

#include <array>
#include <cstdio>
#include <mutex>

#include "common/sys/log.hpp"

namespace dpuo::ucx {
namespace {

constexpr size_t kMaxComplaintBytes = 1024;

thread_local Complaints* listening = nullptr;

}  // namespace

Complaints::Complaints(ucs_log_level_t mildest) : mildest_(mildest), outer_(listening) {
  static std::once_flag once;
  std::call_once(once, [] { ucs_log_push_handler(take); });
  listening = this;
}

Complaints::~Complaints() {
  listening = outer_;
}

std::string Complaints::appended_to(const std::string& text) const {
  return any() ? text + ": " + first_ : text;
}

// With UCX's own label, for which people search a log.
void Complaints::log() const {
  if (any()) log_warning("ucx", "UCX  ERROR {}", first_);
}

ucs_log_func_rc_t Complaints::take(const char* /*file*/, unsigned /*line*/,
                                   const char* /*function*/, ucs_log_level_t level,
                                   const ucs_log_component_config_t* /*component*/,
                                   const char* format, va_list arguments) {
  if (listening == nullptr || level < UCS_LOG_LEVEL_ERROR || level > listening->mildest_) {
    return UCS_LOG_FUNC_RC_CONTINUE;
  }
  if (!listening->any()) {
    std::array<char, kMaxComplaintBytes> text{};
    std::vsnprintf(text.data(), text.size(), format, arguments);
    listening->first_ = text.data();
  }
  return UCS_LOG_FUNC_RC_STOP;
}

}  // namespace dpuo::ucx
