#pragma once

#include <string>
#include <vector>

namespace dpuo::launcher {

struct ExecOptions {
  std::vector<std::string> words;
  std::vector<std::string> copies;
  std::vector<std::string> variables;  // each NAME or NAME=VALUE
  std::string dpu;                     // empty: the task's own
  bool terminal = false;
};

// `dpu-offload exec`. Returns the exit code, or dies of the signal that the program died of.
int run_exec(const ExecOptions& options);

}  // namespace dpuo::launcher
