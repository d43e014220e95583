#pragma once

#include <vector>

#include "common/sys/fd.hpp"

// Descriptors over a Unix socket. They travel with one byte of their own, between two frames.
namespace dpuo::launcher {

inline constexpr size_t kMaxPassedFds = 4;

void send_fds(int socket, const std::vector<Fd>& fds, Deadline deadline);

// Throws unless exactly `count` come.
std::vector<Fd> receive_fds(int socket, size_t count, Deadline deadline);

}  // namespace dpuo::launcher
