#include "launcher/doctor/findings.hpp"

namespace dpuo::launcher {

void Findings::add(Finding finding) {
  const std::lock_guard lock(mutex_);
  list_.push_back(std::move(finding));
}

void Findings::ok(const std::string& check, const std::string& text) {
  add({Verdict::ok, check, text});
}

void Findings::skip(const std::string& check, const std::string& reason) {
  add({Verdict::skipped, check, "not run: " + reason});
}

void Findings::warn(const std::string& check, const std::string& text, const std::string& advice) {
  add({Verdict::warning, check, text, advice});
}

void Findings::fail(const std::string& check, const std::string& text, const std::string& advice) {
  add({Verdict::failed, check, text, advice});
}

bool Findings::attempt(const std::string& check, const std::string& advice,
                       const std::function<void()>& body) {
  {
    const std::lock_guard lock(mutex_);
    current_ = check;
  }
  try {
    body();
    return true;
  } catch (const std::exception& error) {
    fail(check, error.what(), advice);
    return false;
  }
}

std::vector<Finding> Findings::list() const {
  const std::lock_guard lock(mutex_);
  return list_;
}

std::string Findings::current() const {
  const std::lock_guard lock(mutex_);
  return current_;
}

}  // namespace dpuo::launcher
