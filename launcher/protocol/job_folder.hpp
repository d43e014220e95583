#pragma once

#include <cstdint>
#include <optional>
#include <string>

// What the plugin can learn of a job without asking a launcher, which may be of another release.
namespace dpuo::launcher {

// It exists for as long as the launcher holds the job.
std::string job_folder(uint32_t job);

// Files in that folder. The release is written first.
inline constexpr const char* kReleaseName = "/release";
inline constexpr const char* kRecordName = "/record";

// The release that admitted the job, or "" for one before 1.2.0. Nothing if the job has no record.
std::optional<std::string> release_of_job(uint32_t job);

}  // namespace dpuo::launcher
