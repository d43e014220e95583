#pragma once

namespace dpuo::launcher {

// Moves this process out of the cgroups of Slurm and of the step that started it, which would
// otherwise freeze, limit or kill it along with that one job.
void leave_slurm_cgroups();

// Throws in the PID namespace that namespace/linux gives a job. No process can leave that, and it
// would take the launcher along at its end, and with it the daemons of the node's other jobs.
void refuse_job_pids();

// Joins slurmd's mounts, or we would keep a job's private /tmp and /dev/shm alive for ever. Call it
// before starting threads.
void leave_job_mounts();

}  // namespace dpuo::launcher
