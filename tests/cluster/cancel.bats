#!/usr/bin/env bats
# A DPU that does not answer holds up neither Ctrl-C nor scancel.
# transports: agent ssh

load helpers

export DEFAULT_FENCE=1

# The start, and Slurm's patience before SIGKILL, would outlast any wait in these tests.
silent_cluster() {
  cluster_up --nodes 1 --site 'launcher.timeout = 200' --slurm-conf KillWait=200 "$@"
  freeze_agent node1
}

has_waiting_task() { on node1 pgrep -x awaiting-dpu; }

# The plugin logs a request that it has given up.
assert_nothing_timed_out() {
  run -0 node_log node1 slurmd.log
  refute_output 'dpu-offload: .*in time'
  signal CONT node1-bf dpu-offload-agent
}

@test "the prolog does not wait for it, and Ctrl-C and scancel end the task that does" {
  silent_cluster
  for way in interrupt scancel; do
    user srun --quit-on-interrupt --dpu-offload=procs=1 echo the task ran &>"$SHARE/srun.out" 3>&- &
    srun=$!
    wait_until 30 has_waiting_task
    if [[ $way == scancel ]]; then user scancel "$(last_job)"; else on login kill -INT "$(pids login srun | sort -n | head -n 1)"; fi
    refute wait $srun
    wait_until 30 job_is "$(last_job)" 'CANCELLED|FAILED'
    run cat "$SHARE/srun.out"
    refute_output 'the task ran|Timed out waiting|dpu-offload: '
  done
  assert_nothing_timed_out
}

@test "scancel ends a batch script that waits for it" {
  silent_cluster
  job=$(submit --dpu-offload=procs=1 --wrap 'echo the script ran')
  wait_until 30 has_waiting_task
  user scancel "$job"
  finish "$job" CANCELLED
  refute_output 'the script ran'
  assert_nothing_timed_out
}

@test "with DeferBatch the prolog waits, but not for a job that is cancelled" {
  silent_cluster --slurm-conf PrologFlags=Alloc,DeferBatch
  # In the job's own time, so that a slow machine cannot let the prolog run out first.
  script cancel-in-prolog <<'END'
job=$(sbatch --parsable --output=%j.out --dpu-offload=procs=1 --wrap 'echo the script ran')
until compgen -G "/run/dpu-offload/jobs/$job/*/record"; do sleep 0.05; done >/dev/null
scancel "$job"
END
  user --node node1 ./cancel-in-prolog
  finish "$(last_job)" CANCELLED
  refute_output 'the script ran'
  assert_nothing_timed_out
}
