#pragma once

#include "common/sys/fd.hpp"
#include "common/sys/process.hpp"

namespace dpuo::launcher {

struct RemoteResult {
  bool reached = false;
  int exit_code = 255;
  std::string output;  // or why the host was not reached
};

// Runs a command on another machine through the caller's own ssh set-up, and never prompts.
RemoteResult run_remote(const std::string& host, const std::vector<std::string>& argv,
                        Deadline deadline, std::string_view input = "");
// The same, with a socket as its standard input and output. The result has its standard error.
RemoteResult run_remote(const std::string& host, const std::vector<std::string>& argv,
                        Deadline deadline, Fd socket);

}  // namespace dpuo::launcher
