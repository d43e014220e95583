#pragma once

#include <list>

#include "launcher/exec/dpu_run.hpp"

namespace dpuo::launcher {

// A --dpu-run program on all of a node's DPUs.
class NodeRun {
 public:
  // Enters `folder`, for the whole process. A failure shows in the state.
  NodeRun(const Supervise& order, const AttachTask& first, const Fd& folder, JobOutput& output,
          int changed);

  void stop() const;
  // Ready and done once all are, and failed once one has. Without variables.
  [[nodiscard]] DpuRun::State state() const;
  // Of the task's own DPU.
  [[nodiscard]] Settings variables(uint32_t local_rank, const std::vector<uint32_t>& cpus) const;

 private:
  RunOrder order_;
  std::vector<Pair> pairs_;
  std::string failure_;
  std::list<DpuRun> runs_;
};

}  // namespace dpuo::launcher
