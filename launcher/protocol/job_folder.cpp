#include "launcher/protocol/job_folder.hpp"

#include "common/sys/file.hpp"
#include "config/job/node_setup.hpp"

namespace dpuo::launcher {

std::string job_folder(uint32_t job) {
  return std::string(kJobsFolder) + "/" + std::to_string(job);
}

std::optional<std::string> release_of_job(uint32_t job) {
  constexpr size_t kMaxReleaseBytes = 256;
  if (!file_exists(job_folder(job) + kRecordName)) return std::nullopt;
  const std::string path = job_folder(job) + kReleaseName;
  return file_exists(path) ? read_file(path, kMaxReleaseBytes) : "";
}

}  // namespace dpuo::launcher
