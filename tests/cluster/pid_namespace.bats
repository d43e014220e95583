#!/usr/bin/env bats
# namespace/linux can put slurmstepd into a PID namespace of its job's, whose first process is a
# slurmstepd too. A wrapper does that here, so that it works with every Slurm and without cgroup v2.

load helpers

setup_file() {
  local node service=$'[service.old]\nkind = "v1"\npeer_port = 7100\nrank_port = 7150\n'
  DEFAULT_FENCE=1 cluster_up
  script wrapper <<'END'
[[ $1 != spank ]] || exec /run/real/slurmstepd "$@" # the prolog and the epilog stay outside
exec unshare --pid --fork --mount-proc /run/first/slurmstepd -c '/run/real/slurmstepd "$@"; exit' - "$@"
END
  for node in node1 node2; do
    on $node install -D /usr/sbin/slurmstepd /run/real/slurmstepd
    on $node install -D /bin/sh /run/first/slurmstepd
    on $node mount --bind "$SHARE/wrapper" /usr/sbin/slurmstepd
    on $node touch /etc/slurm/namespace.yaml
    on $node tee -a /etc/dpu-offload/site.toml <<<"${service}command = [\"$PREFIX/tests/bin/v1_stand_in\"]"
    on $node-bf tee -a /etc/dpu-offload/agent.toml <<<"services.old = \"$PREFIX/tests/bin/v1_stand_in\""
    sandbox service $node-bf restart agent
  done >/dev/null
}

@test "an inner step that asks gets a launcher that outlives its job" {
  job=$(submit -N2 --wrap 'srun cat /proc/1/comm && srun --dpu-offload --mpi=pmi2 probe.mpich')
  finish "$job"
  assert_lines 2 '^slurmstepd$'
  assert_ranks 2
  assert_probed "$job" '' 2 2
  for node in node1 node2; do
    assert_equal "$(on $node readlink "/proc/$(launcher_pid $node)/ns/pid")" \
      "$(on $node readlink /proc/self/ns/pid)"
  done
}

@test "a step's own daemons last as long as its slurmstepd, whatever number that has for itself" {
  job=$(submit -w node2 --wrap "./gate $(gate_name)")
  reach "$(gate_name)"
  user srun --jobid "$job" --overlap --dpu-offload=service=old ./gate inner &>/dev/null 3>&- &
  step=$!
  reach inner
  sleep 2.5 # the launcher looks for dead steps every second
  signal 0 node2-bf v1_stand_in
  on node2 kill -KILL "$(sandbox ps node2 | awk -v step="[$job.0]" '$6 == step { print $2 }')"
  wait_until 20 refute signal 0 node2-bf v1_stand_in
  user scancel "$job"
  wait $step || true
}

@test "a step does not start a launcher that would end with its job" {
  job=$(submit -w node1 --wrap "./gate $(gate_name)")
  reach "$(gate_name)"
  signal STOP node1 dpu-offload # or the keeper may start a launcher before it is killed too
  signal KILL node1 dpu-offload
  run user srun --jobid "$job" --overlap --dpu-offload true
  assert_failure
  assert_output "node1: .*one that starts in this job's PID namespace would end with the job"
  on node1 dpu-offload launcher --detach
  run -0 user srun --jobid "$job" --overlap --dpu-offload true
  end_idle_job "$job"
}
