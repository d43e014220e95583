#!/usr/bin/env bats
# A site that turns offload on for everyone.
# transports: agent ssh

load helpers

setup_file() {
  cluster_up --nodes 3 --plugin-args default=on --slurm-conf 'PartitionName=closed Nodes=ALL' \
    --site 'policy.default_partitions = ["main"]' \
    --site 'policy.allowed_partitions = ["main", "other"]' \
    --site 'policy.max_procs = 2' --site 'launcher.timeout = 3'
  on node2 cat /etc/dpu-offload/site.toml >"$SHARE/site.toml"
}

teardown() {
  on node2 cp "$SHARE/site.toml" /etc/dpu-offload/site.toml
  cluster_teardown
}

# The job runs on the hosts with right results, and warns once about node2.
assert_falls_back() {
  run -0 user srun -N3 -n6 "$@"
  assert_ranks 6
  assert_lines 1 'dpu-offload: '
  assert_output 'dpu-offload: .*node2'
  assert_offloaded "$(last_job)" 0 0
}

@test "a job that says nothing is offloaded, unless it says off" {
  run -0 user srun -N2 --mpi=pmix probe.openmpi
  assert_ranks 2
  refute_output 'dpu-offload: '
  assert_probed "$(last_job)" '' 2 2

  job=$(submit -N2 --wrap 'mpirun.openmpi -n 2 probe.openmpi')
  finish "$job"
  assert_probed "$job" '' 2 2

  job=$(submit -N2 --dpu-offload=off --wrap 'srun --mpi=pmix probe.openmpi')
  finish "$job"
  assert_ranks 2
  assert_equal "$(job_records "$job")" ''
}

@test "outside the default partitions a job has to ask" {
  run -0 user srun -p other -N2 --mpi=pmix probe.openmpi
  assert_ranks 2
  refute_output 'dpu-offload: '
  assert_equal "$(job_records "$(last_job)")" ''
  run -0 user srun -p other -N2 --mpi=pmix --dpu-offload probe.openmpi
  assert_probed "$(last_job)" '' 2 2
}

@test "outside the allowed partitions asking fails, whatever the environment claims" {
  run user salloc -p closed env SLURM_JOB_PARTITION=main srun --dpu-offload echo ran
  assert_failure
  assert_output 'dpu-offload: .*partition.*closed'
  refute_output '^ran$'
  run -0 user srun -p closed echo ran
  assert_equal "$output" ran
}

@test "procs is capped" {
  run -0 user srun --dpu-offload=procs=2 true
  run user srun --dpu-offload=procs=3 echo ran
  assert_failure
  assert_output 'dpu-offload: .*procs.* 2'
  refute_output '^ran$'
}

@test "one dead DPU: prefer warns once and runs on the hosts, require fails" {
  sandbox halt node2-bf
  assert_falls_back --mpi=pmix probe.openmpi
  assert_falls_back --mpi=pmi2 --dpu-offload=mode=prefer probe.mpich
  run user srun -N3 --mpi=pmix --dpu-offload probe.openmpi
  sandbox boot node2-bf
  assert_failure
  assert_output 'dpu-offload: node2: .*node2-bf'
  refute_output ': ok$'

  # A job that asks waits as long as it takes, and shows that the DPU is back.
  run -0 user srun -w node2 --dpu-offload true
  run -0 user srun -N3 --mpi=pmix probe.openmpi
  assert_probed "$(last_job)" '' 3 3
}

@test "one host without a DPU: prefer warns once and runs on the hosts" {
  on node2 sed -i 's/^hosts = .*/hosts = "node[1,3]"/' /etc/dpu-offload/site.toml
  assert_falls_back --mpi=pmix probe.openmpi
}

@test "a broken or missing site config harms no job that did not ask" {
  for damage in 'echo "[[oops" >>site.toml' 'rm site.toml'; do
    on node2 sh -c "cd /etc/dpu-offload && $damage"
    run -0 user srun -N3 --mpi=pmix probe.openmpi
    assert_ranks 3
    job=$(submit -w node2 --wrap 'srun echo ran')
    finish "$job"
    assert_output '^ran$'
  done
  run user srun -w node2 --dpu-offload true
  assert_failure
  assert_output 'dpu-offload: node2: .*site\.toml'
}

@test "a silent DPU holds up one job that did not ask, and is used again once it answers" {
  freeze_agent node2
  run -0 user srun -w node1,node2 --mpi=pmix probe.openmpi
  assert_ranks 2

  # From here on, a job that waited for the DPU would run into the test's deadline.
  on node2 sed -i 's/^launcher.timeout = 3$/launcher.timeout = 300/' /etc/dpu-offload/site.toml
  job=$(submit -w node2 --wrap 'srun true && srun true')
  finish "$job"
  assert_equal "$(job_records "$job")" ''
  for _ in 1 2; do
    run -0 user srun -w node1,node2 --mpi=pmix probe.openmpi
    assert_ranks 2
    assert_offloaded "$(last_job)" 0 0
  done

  signal CONT node2-bf dpu-offload-agent
  is_offloaded() { user srun -w node1,node2 --mpi=pmix probe.openmpi && assert_probed "$(last_job)" '' 2 2; }
  wait_until 60 is_offloaded
}
