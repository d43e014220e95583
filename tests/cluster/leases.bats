#!/usr/bin/env bats
# The lease, and a launcher that dies or loses its files.
# transports: agent ssh

load helpers

setup_file() { DEFAULT_FENCE=1 cluster_up --nodes 4 --agent 'agent.grace = 5' --slurm-conf PrologFlags=Alloc; }

all_daemons() { pids "${@/%/-bf}" dpu-offload-daemon; }

@test "daemons outlast the lease in a job that idles, whose launcher is killed, or whose /run is emptied" {
  job=$(submit -N3 -w 'node[1-3]' --dpu-offload --wrap "./gate $(gate_name); srun --mpi=pmix probe.openmpi")
  reach "$(gate_name)"
  for node in node{1..3}; do wait_until 20 has_daemons "$node-bf" 1; done
  before=$(all_daemons node{1..3})
  killed=$(launcher_pid node2)
  on node2 kill -KILL "$killed"
  on node3 rm -r /run/dpu-offload

  sleep 8 # longer than the lease
  assert_equal "$(all_daemons node{1..3})" "$before"
  refute assert_equal "$(launcher_pid node2)" "$killed"
  end_idle_job "$job"
  assert_ranks 3
  assert_probed "$job" '' 3 3
  assert_equal "$(job_records "$job" | jq -s 'map(.failures) | add')" 0
}

@test "the next step starts a launcher that was killed together with its keeper" {
  job=$(idle_job -w node1)
  before=$(all_daemons node1)
  signal KILL node1 dpu-offload
  run -0 user srun --jobid "$job" --overlap --dpu-offload true
  assert_equal "$(all_daemons node1)" "$before"
  end_idle_job "$job"
}

@test "the lease ends the daemons of a host that has vanished" {
  job=$(idle_job -w node4 --no-requeue)
  has_daemons node4-bf 1
  sandbox halt node4
  wait_until 30 has_daemons node4-bf 0
  on login scontrol update NodeName=node4 State=down Reason=vanished
  sandbox boot node4
  on login scontrol update NodeName=node4 State=resume || true # it may have come back by itself
  run -0 user srun -w node4 --dpu-offload true
}
