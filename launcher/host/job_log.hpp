#pragma once

#include <cstdint>
#include <functional>
#include <string>

// The daemons' output, kept on the host in a file that only the job's user can read.
namespace dpuo::launcher {

inline constexpr size_t kMaxJobLogBytes = size_t{1} << 20;

std::string job_log_path(uint32_t job);

// Puts the DPU's name before each line. A full log is moved to PATH.1. Never throws.
void append_job_log(uint32_t job, uint32_t uid, const std::string& dpu, std::string_view lines);

// Removes those not written for this many hours, but for the jobs that `running` names.
void remove_old_job_logs(uint32_t hours, const std::function<bool(uint32_t)>& running);

}  // namespace dpuo::launcher
