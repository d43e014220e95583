#!/usr/bin/env bats
# However a job ends, its daemons end with it.
# transports: agent ssh

load helpers

setup_file() { DEFAULT_FENCE=1 cluster_up --nodes 2 --slurm-conf PrologFlags=Alloc,DeferBatch; }

# The epilog waits for the daemons, so they are gone by the time that Slurm shows the job as over.
assert_ended_with_job() {
  wait_until 60 job_is "$1" "$2"
  has_daemons node1-bf 0
  has_daemons node2-bf 0
  assert_equal "$(job_records "$1" | jq -r .node | sort | xargs)" 'node1 node2'
}

# Starts an srun whose ranks wait at the test's gate.
srun_in_background() {
  user srun -N2 --dpu-offload ./gate "$(gate_name)" &>"$SHARE/srun.out" 3>&- &
  srun_pid=$!
}

@test "a normal exit and a failing rank" {
  run -0 user srun -N2 --dpu-offload true
  assert_ended_with_job "$(last_job)" COMPLETED
  run -7 user srun -N2 --dpu-offload bash -c 'exit $((SLURM_PROCID * 7))'
  refute_output 'dpu-offload: '
  assert_ended_with_job "$(last_job)" FAILED
}

@test "scancel" {
  job=$(idle_job -N2)
  has_daemons node2-bf 1
  user scancel "$job"
  assert_ended_with_job "$job" CANCELLED
}

@test "scancel while the daemons are being started" {
  freeze_agent node2
  srun_in_background
  wait_until 30 has_daemons node1-bf 1
  job=$(last_job)
  wait_until 30 on node2 test -d "/run/dpu-offload/jobs/$job/builtin-pauto"
  user scancel "$job"
  signal CONT node2-bf dpu-offload-agent
  assert_ended_with_job "$job" CANCELLED
  refute wait "$srun_pid"
}

@test "scancel of a step reaches a task that still waits for its daemons" {
  freeze_agent node2
  job=$(submit -w node2 --wrap 'srun --dpu-offload echo the task ran')
  wait_until 30 on node2 pgrep -x awaiting-dpu
  user scancel --signal=KILL "$job.0"
  wait_until 30 refute on node2 pgrep -x awaiting-dpu
  signal CONT node2-bf dpu-offload-agent
  finish "$job" FAILED
  assert_output 'node2: task 0: Killed'
  refute_output 'the task ran'
}

@test "a time limit" {
  job=$(idle_job -N2 --time 1)
  on login scontrol update "JobId=$job" EndTime=now+2
  # Slurm looks at time limits every 30 s.
  assert_ended_with_job "$job" TIMEOUT
}

@test "kill -9 of srun" {
  srun_in_background
  reach "$(gate_name)"
  wait_until 30 has_daemons node2-bf 1
  # The first is srun itself; its helper child then cancels the job.
  on login kill -KILL "$(pids login srun | sort -n | head -n 1)"
  assert_ended_with_job "$(last_job)" 'FAILED|CANCELLED|COMPLETED'
  refute wait "$srun_pid"
}

@test "kill -9 of slurmstepd" {
  job=$(idle_job -N2)
  wait_until 30 signal KILL node2 slurmstepd:
  release "$(gate_name)"
  user scancel "$job"
  assert_ended_with_job "$job" 'FAILED|CANCELLED|COMPLETED'
}

@test "kill -9 of slurmd: the daemons stay while the job runs, and end with it without an epilog" {
  job=$(submit -N2 --dpu-offload --wrap "./gate $(gate_name)")
  reach "$(gate_name)"
  daemon=$(daemon_pids node2-bf)
  sandbox service node2 kill slurmd
  sleep 2.5 # the launcher asks Slurm twice
  assert_equal "$(daemon_pids node2-bf)" "$daemon"
  release "$(gate_name)"
  wait_until 20 has_daemons node2-bf 0
  job_is "$job" COMPLETING
  sandbox service node2 start slurmd
  on login scancel "$job" # has the controller repeat its request now
  assert_ended_with_job "$job" COMPLETED
}

@test "a daemon that cannot obey is killed" {
  job=$(idle_job -N2)
  signal STOP node1-bf dpu-offload-daemon
  release "$(gate_name)"
  assert_ended_with_job "$job" COMPLETED
}
