#pragma once

#include <cstdint>

namespace dpuo {

// What the programs of one job may use on a DPU. The agent's [programs] table sets these.
struct ProgramLimits {
  uint64_t memory_bytes = uint64_t{4} << 30;
  uint64_t disk_bytes = uint64_t{1} << 30;
  uint32_t processes = 1024;  // threads count too
  uint32_t ready_s = 60;      // for a --dpu-run program to become ready
  uint32_t stop_s = 10;       // between SIGTERM and SIGKILL
  void fields(auto& io) { io(memory_bytes, disk_bytes, processes, ready_s, stop_s); }
};

// Slurm drains a node whose step takes a minute to end.
inline constexpr uint32_t kMaxStopSeconds = 30;

}  // namespace dpuo
