#pragma once

#include "spank/slurm.hpp"

// slurmstepd's side of --dpu-run: see launcher/protocol/run_messages.hpp. A step has up to two
// runs, its job's and its own. As with the daemons, a failure is kept until task_init.
namespace dpuo::spank {

// As root, once the options are known.
void begin_runs(const Call& call);
bool step_has_runs();

// As root in each task's process, before any plugin can take it into a container.
void reach_supervisors(const Call& call);

// As the user. Returns when the programs are ready, in a child of the task's process. Returns false
// if the task must not run.
bool await_runs(const Call& call);

}  // namespace dpuo::spank
