#pragma once

#include <string>

namespace dpuo::mpi {

// What Slurm calls this step. Outside Slurm all are empty.
struct StepNames {
  std::string job;
  std::string job_name;
  std::string step;

  static StepNames from_environment();
};

// Fills in %j, %x, %s and %%, and leaves any other % as it is.
std::string fill_in_fields(std::string_view pattern, const StepNames& names);

// The file of report-file.
class ReportFile {
 public:
  // A relative path starts from the present folder, which the program may leave.
  explicit ReportFile(const std::string& path);

  // Whether a new file can take its place, so that a reader never sees a part. Otherwise it is a
  // pipe, a device or a link, or lies in a folder that is not ours, and is written only once.
  [[nodiscard]] bool is_replaceable() const { return is_replaceable_; }
  [[nodiscard]] const std::string& path() const { return path_; }

  void write(std::string_view content) const;

 private:
  std::string path_;
  bool is_replaceable_ = false;
};

}  // namespace dpuo::mpi
