#pragma once

#include "launcher/protocol/enclosure_messages.hpp"

// What a job's programs see of the DPU's files. All that they can write lies in one file system in
// memory, which has the job's limit for its size and goes with the enclosure.
namespace dpuo::launcher {

// The job's folder. Every job sees its own at this path.
std::string home_folder();
// For the runners' own files.
std::string scratch_folder();

// As root, in the enclosure's first process.
void mount_workspace(const WorkspaceSetup& setup);

// Empty unless that file system is full.
std::string full_disk_note(const ProgramLimits& limits);

}  // namespace dpuo::launcher
