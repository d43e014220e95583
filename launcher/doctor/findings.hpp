#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <vector>

namespace dpuo::launcher {

enum class Verdict { ok, skipped, warning, failed };

struct Finding {
  Verdict verdict = Verdict::ok;
  std::string check;
  std::string text;
  std::string advice;  // what to do; every warning and failure has some
};

// Thread-safe, so that what was found can be shown even if a check hangs.
class Findings {
 public:
  void ok(const std::string& check, const std::string& text);
  void skip(const std::string& check, const std::string& reason);
  void warn(const std::string& check, const std::string& text, const std::string& advice);
  void fail(const std::string& check, const std::string& text, const std::string& advice);

  // Runs `body`; what it throws becomes a failure with this advice. Returns whether it finished.
  bool attempt(const std::string& check, const std::string& advice,
               const std::function<void()>& body);

  [[nodiscard]] std::vector<Finding> list() const;
  // The check that was begun last.
  [[nodiscard]] std::string current() const;

 private:
  void add(Finding finding);

  mutable std::mutex mutex_;
  std::vector<Finding> list_;
  std::string current_;
};

}  // namespace dpuo::launcher
