#pragma once

#include <optional>

#include "launcher/exec/call.hpp"

// Files between this process's folder and the job's folder on a DPU.
namespace dpuo::launcher {

Place own_place();

// Where a copy lies in the job's folder: at the same path if that is below the working folder, and
// else under its last name. It begins with "./".
std::string landing_path(const std::string& path);

// Into the folder of that run, or the job's if it is empty. Returns false if the DPU sees the
// working folder itself, and so needs no copies.
bool copy_to_dpu(const JobRef& job, const std::string& dpu, const std::string& run,
                 const std::vector<std::string>& paths);

// Fetches the files that a run wrote into a new folder below `parent`, and returns that. It is
// named after the DPU, with a number added if the name is taken.
std::string fetch_results(const JobRef& job, const std::string& dpu, const std::string& run,
                          const std::string& parent);

}  // namespace dpuo::launcher
