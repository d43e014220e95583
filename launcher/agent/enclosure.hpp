#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>

#include "common/sys/fd.hpp"

namespace dpuo::launcher {

// A PID namespace, whose first process is dpu-offload-enclosure. No process can leave it, and the
// kernel ends them all when that one ends, as it does when the agent dies.
class Enclosure {
 public:
  Enclosure();
  Enclosure(const Enclosure&) = delete;
  Enclosure& operator=(const Enclosure&) = delete;
  ~Enclosure();

  // Children that `start` makes are inside. They must be reaped before this can end.
  void with_children_inside(const std::function<void()>& start) const;
  void signal_all(int number) const;
  void kill() const;
  // True once nothing of it is left.
  bool has_ended();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] int link() const { return link_.get(); }
  // Of all that its first process has waited for. Known once it has ended.
  [[nodiscard]] uint64_t cpu_ms() const { return cpu_ms_.value_or(0); }

 private:
  pid_t pid_ = 0;
  Fd link_;
  std::optional<uint64_t> cpu_ms_;
};

}  // namespace dpuo::launcher
