#pragma once

#include <sys/types.h>

#include <string>

namespace dpuo::launcher {

// Looks once at a process and its descendants, through /proc. If one of them runs an MPI without
// the interposer, says which and why. Empty in any doubt.
std::string find_lost_preload(pid_t root);

}  // namespace dpuo::launcher
