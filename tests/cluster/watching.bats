#!/usr/bin/env bats
# Status, logs, accounting and metrics.

load helpers

setup_file() {
  DEFAULT_FENCE=1 cluster_up --nodes 2
  allow_ssh root root node1 node2
}

metric_is() {
  assert_equal "$(on node1-bf sed -n "s/^dpu_offload_$1 //p" /run/dpu-offload-agent/metrics.prom)" "$2"
}

@test "status, logs, metrics and accounting tell the same story of a job" {
  job=$(submit -N2 --dpu-offload --wrap "srun --mpi=pmix probe.openmpi rounds=3; ./gate $(gate_name)")
  reach "$(gate_name)"

  run -0 user --node node1 dpu-offload status
  assert_output '^DPU +JOB +USER +SERVICE +STATE +PROCS +OPERATIONS +BYTES +CPU +MEMORY$'
  assert_output "^node1-bf +$job +alice +builtin +running +1 +3 +1.5 MiB +[0-9.]+ s +[0-9.]+ MiB\$"
  refute_output 'Name others'
  run -0 user dpu-offload status
  assert_output 'only for the host that you are on. Name others'
  run -0 on login dpu-offload status --json 'node[1-2]'
  assert_equal "$(jq -c '[.version, (.instances[] | [.dpu, .operations, .pids[0]])]' <<<"$output")" \
    "[1,[\"node1-bf\",3,$(daemon_pids node1-bf)],[\"node2-bf\",3,$(daemon_pids node2-bf)]]"
  wait_until 20 metric_is operations_total 3
  metric_is daemons 1

  run -0 user dpu-offload logs "$job"
  assert_output '^node1-bf: dpu-offload: .* info [a-z]+: '
  assert_output '^node2-bf: '
  run -1 user --user bob dpu-offload logs "$job"
  refute_output 'node1-bf'
  end_idle_job "$job"

  run -0 user --node node2 dpu-offload logs --json "$job"
  jq -e '.lines[0] | startswith("node2-bf: ")' <<<"$output"
  run -1 user --user bob --node node2 dpu-offload logs "$job"
  assert_equal "$output" "dpu-offload: job $job is another user's"
  run -1 user dpu-offload logs "$job"
  assert_output "login has no log of job $job.*srun -w node\[1-2\] dpu-offload logs $job"

  run job_records "$job"
  assert_equal "$(jq -c '[.version, .user, .node, .dpus, .operations, .bytes, .network_bytes]' <<<"$output")" \
    '[1,"alice","node1",["node1-bf"],3,1572864,786432]
[1,"alice","node2",["node2-bf"],3,1572864,786432]'
  wait_until 20 metric_is daemons 0
  metric_is rank_bytes_total 1572864
}

@test "a job's log goes when its time is up" {
  run -0 user srun -w node1 -n2 --mpi=pmix --dpu-offload probe.openmpi
  old=$(last_job)
  run -0 user srun -w node1 -n2 --mpi=pmix --dpu-offload probe.openmpi
  new=$(last_job)
  assert_clean
  on node1 touch -c -d '25 hours ago' "/var/log/dpu-offload/jobs/$old.log"
  user --node node1 dpu-offload logs "$old"
  # A launcher tidies up once it has read the site config, and then every ten minutes.
  end_launcher node1
  run -0 user srun -w node1 --dpu-offload true
  wait_until 20 refute user --node node1 dpu-offload logs "$old"
  run -0 user --node node1 dpu-offload logs "$new"
}
