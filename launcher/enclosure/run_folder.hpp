#pragma once

#include "launcher/enclosure/runner.hpp"

namespace dpuo::launcher {

// Where a run works, and what it has written there. That is the job's folder, or a copy of it while
// another run has that, so that steps which run side by side keep their inputs and results apart.
// What it notes outlives this process.
class RunFolder {
 public:
  explicit RunFolder(const std::string& run);

  [[nodiscard]] std::string path() const;
  // Just before the program starts.
  void note_files();
  // When it has ended. Returns whether there is anything to collect.
  bool finish();
  // When the files are back.
  void give_up();

 private:
  std::string run_;
  Fd home_lock_;
  Fd writing_;  // a lock, so that nobody collects from a run that still writes
};

// The job's folder, if `run` is empty.
std::string folder_of_run(const std::string& run);

void collect_files(Runner& runner, const Collect& request);

// Among the job's runners. Without `wait`, it is empty if another has it.
Fd take_lock(const std::string& name, bool wait = true);

}  // namespace dpuo::launcher
