#pragma once

#include "launcher/enclosure/runner.hpp"

// Files on their way into the job's folder, and out of it.
namespace dpuo::launcher {

// Nothing changes unless all of the archive has come. Each file is replaced at once, so that
// programs that are running never see half of one.
void unpack_files(Runner& runner, const Unpack& request);

// Notes what the job's folder holds as a run begins. The note outlives this process.
class FilesBefore {
 public:
  explicit FilesBefore(const std::string& run);

  // When the run has ended. Returns whether there is anything to collect.
  bool finish();

 private:
  std::string path_;
  Fd note_;  // locked, so that nobody collects from a run that still writes
};

void collect_files(Runner& runner, const Collect& request);

}  // namespace dpuo::launcher
