#pragma once

#include <sys/types.h>

#include "common/sys/fd.hpp"

namespace dpuo::launcher {

// A sleeping child that starts a new launcher if this one dies while it holds jobs. An idle job
// calls no plugin, so nothing else would before the leases run out.
class Keeper {
 public:
  // Starts it, or starts it again if it has died.
  void ensure();

 private:
  pid_t pid_ = 0;
  Fd lifeline_;
};

// The child's side.
void run_keeper();

}  // namespace dpuo::launcher
