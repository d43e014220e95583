#pragma once

#include "config/job/run_request.hpp"
#include "launcher/protocol/call_messages.hpp"
#include "launcher/protocol/plugin_messages.hpp"

// --dpu-run. On each node a *supervisor*, a process of the user's that Slurm's signals do not
// reach, runs the program on the node's DPUs and fetches its files.
//
//   slurmstepd   BeginRun      to the launcher, which starts the supervisor unless it runs
//   each task    AttachTask    to the supervisor; the first starts the program
//                TaskMayStart  from it
//                EndTask       from it, if the program fails; also in place of the last
//                TaskEnded     to it
//                Verdict       from it; if this task was the last, once the files are back
namespace dpuo::launcher {

// The answer is RunBegun.
struct BeginRun {
  static constexpr uint16_t kType = 150;
  Step step;
  std::vector<uint32_t> groups;
  bool for_job = false;
  void fields(auto& io) { io(step, groups, for_job); }
};

struct RunBegun {
  static constexpr uint16_t kType = 151;
  std::string socket;
  void fields(auto& io) { io(socket); }
};

// From rsh, to the launcher's socket for users. It gets a supervisor for one DPU's part of a
// `dpu-offload mpirun`, so that the files come back however the world or the job ends. The answer
// is Done, and then a connection on which rsh attaches as the only task.
struct BeginHelperRun {
  static constexpr uint16_t kType = 161;
  JobRef job;
  void fields(auto& io) { io(job); }
};

// An MPI's helper, which runs in the program's place and starts it as ranks.
struct StartHelper {
  static constexpr uint16_t kType = 159;
  std::string dpu;
  std::string script;  // for sh
  Settings environment;
  void fields(auto& io) { io(dpu, script, environment); }
};

// Followed by the task's output and errors, and the folder that paths are relative to.
struct AttachTask {
  static constexpr uint16_t kType = 152;
  RunRequest request;
  Settings environment;  // the job's variables, and those that the user named
  uint32_t umask = 0;
  std::string nodes;  // see AskPairs
  std::string node;
  std::string job_output;  // a batch job's output file, if known

  std::string step;    // as scancel takes it
  uint32_t tasks = 1;  // on this node
  bool has_other_nodes = false;
  bool ends_run = false;      // the run ends with this step
  bool shows_output = false;  // what the step prints reaches the user
  uint32_t local_rank = 0;
  std::vector<uint32_t> cpus;
  StartHelper helper;  // after BeginHelperRun; EndTask then comes when it has ended
  void fields(auto& io) {
    io(request, environment, umask, nodes, node, job_output, step, tasks, has_other_nodes, ends_run,
       shows_output, local_rank, cpus, helper);
  }
};

struct TaskMayStart {
  static constexpr uint16_t kType = 153;
  Settings variables;
  void fields(auto& io) { io(variables); }
};

struct EndTask {
  static constexpr uint16_t kType = 154;
  void fields(auto& /*io*/) {}
};

struct TaskEnded {
  static constexpr uint16_t kType = 155;
  void fields(auto& /*io*/) {}
};

struct Verdict {
  static constexpr uint16_t kType = 156;
  int32_t exit_code = 0;  // unless 0, the task ends with this in place of its own
  void fields(auto& io) { io(exit_code); }
};

// From the launcher to a new supervisor, on its standard input.
struct Supervise {
  static constexpr uint16_t kType = 157;
  uint32_t job = 0;
  std::string job_started;
  std::string name;
  std::string socket;
  std::string slurm_conf;
  std::string scancel;
  uint32_t uid = 0;
  uint32_t gid = 0;
  std::vector<uint32_t> groups;
  int32_t owner_pid = 0;  // the slurmstepd that a step's run ends with at the latest
  uint64_t owner_started = 0;
  void fields(auto& io) {
    io(job, job_started, name, socket, slurm_conf, scancel, uid, gid, groups, owner_pid,
       owner_started);
  }
};

// Under --dpu-ranks the programs are one MPI job. The step's first task starts `dpu-offload mpirun`
// for it, and the supervisors listen on one more socket:
//
//   that command    WorldBegun     to its node's supervisor
//   rsh, for a DPU  StartHelper    to that DPU's, which runs the MPI's helper as its program
//                   TaskEnded      from it, when its node's tasks have; the last ends mpirun
//                   Verdict        from it, when the helper has ended and the files are back
//   that command    WorldEnded     to its node's supervisor
inline std::string world_socket(const std::string& world) {
  return "@dpu-offload-world-" + world;
}

struct WorldBegun {
  static constexpr uint16_t kType = 158;
  void fields(auto& /*io*/) {}
};

// The verdict for a helper that was lost or never started, as ssh would have it.
inline constexpr int kHelperLost = 255;

struct WorldEnded {
  static constexpr uint16_t kType = 160;
  int32_t exit_code = 0;
  std::string failure;  // unless that is 0
  void fields(auto& io) { io(exit_code, failure); }
};

// What a supervisor has Slurm send to a failed step, for its other nodes. After SIGTERM, srun's
// exit status would be that signal's and not the program's.
inline constexpr int kStepFailedSignal = 63;

// How long a job's end waits for the files to come back.
inline constexpr uint32_t kSecondsForResults = 600;
inline constexpr std::chrono::seconds kTimeForResults{kSecondsForResults};

// The epilog holds the job in COMPLETING for the first part of that, so that a job which depends on
// it finds the files. This file in the job's folder has the seconds that the site's Slurm allows.
inline constexpr std::chrono::seconds kLongestEpilog{120};
inline constexpr const char* kEpilogTimeName = "/epilog-time";

}  // namespace dpuo::launcher
