#!/usr/bin/env bats
# A DPU that cannot be reached when its job ends. The lease here outlasts the test.
# transports: agent ssh

load helpers

setup_file() { DEFAULT_FENCE=1 cluster_up --agent 'agent.grace = 600' --site 'launcher.timeout = 3'; }

@test "daemons are stopped once their DPU answers again" {
  job=$(idle_job -w node1)
  has_daemons node1-bf 1
  signal STOP node1-bf dpu-offload-agent
  refute user srun -w node1 --dpu-offload true # makes the launcher give its connection up
  end_idle_job "$job"
  wait_until 20 grep -q "job $job: its daemons are left to their lease" \
    "$SHARE/../nodes/node1/log/dpu-offload/launcher.log"
  signal CONT node1-bf dpu-offload-agent
  wait_until 30 has_daemons node1-bf 0
}
