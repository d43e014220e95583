#pragma once

#include <cstdint>
#include <string>

namespace dpuo {

inline constexpr size_t kMaxProgramNameBytes = 64;

// What runs of one MPI program say of themselves, for the accounting record.
struct ProgramUsage {
  std::string name;
  uint64_t runs = 0;
  uint64_t microseconds = 0;  // from MPI_Init to MPI_Finalize
  uint64_t offloaded_bytes = 0;
  // Known only for runs with advise, report or report-file:
  uint64_t measured_runs = 0;
  uint64_t inter_node_bytes = 0;
  uint64_t microseconds_to_gain = 0;
  void fields(auto& io) {
    io(name, runs, microseconds, offloaded_bytes, measured_runs, inter_node_bytes,
       microseconds_to_gain);
  }

  void add(const ProgramUsage& other) {
    runs += other.runs;
    microseconds += other.microseconds;
    offloaded_bytes += other.offloaded_bytes;
    measured_runs += other.measured_runs;
    inter_node_bytes += other.inter_node_bytes;
    microseconds_to_gain += other.microseconds_to_gain;
  }
};

// Rank 0 sends this to kStartSocket at MPI_Finalize. The answer is Done.
struct TellUsage {
  static constexpr uint16_t kType = 116;
  uint32_t job = 0;
  ProgramUsage usage;
  void fields(auto& io) { io(job, usage); }
};

}  // namespace dpuo
