#!/usr/bin/env bats
# Who gets a DPU's places where offload is on for everyone.

load helpers

# At 3 percent, a user's share is 3 places, or 2 for jobs that did not ask.
setup_file() {
  DEFAULT_FENCE=1 cluster_up --plugin-args default=on --site 'policy.user_share = 3' \
    --slurm-conf 'PartitionName=wide Nodes=ALL OverSubscribe=FORCE:32'
}

# running_jobs COUNT
running_jobs() { assert_equal "$(on login squeue --noheader --states=running | wc -l)" "$1"; }

# has_files COUNT NAME: in the shared folder, as NAME.*
has_files() { assert_equal "$(find "$SHARE" -maxdepth 1 -name "$2.*" | wc -l)" "$1"; }

@test "100 sleeping array jobs take no place, and leave no record" {
  # In portions, since Slurm 24.11 loses some of 100 jobs that run any prolog on a node at once.
  for count in 20 40 60 80 100; do
    submit -p wide -w node1 --array=1-20 --output=/dev/null --wrap 'touch asleep.$SLURM_JOB_ID; exec sleep 600'
    wait_until 60 has_files $count asleep
  done
  has_daemons node1-bf 0
  assert_equal "$(on node1 dpu-offload status --json | jq '.instances | length')" 0
  run -0 user --user bob srun -p wide -N2 --mpi=pmix --dpu-offload probe.openmpi
  assert_probed "$(last_job)" '' 2 2
  run -0 user srun -p wide -N2 --mpi=pmix probe.openmpi
  assert_probed "$(last_job)" '' 2 2
  running_jobs 100
  on login scancel --user alice
  assert_clean 90
  assert_equal "$(node_log node1 dpu-offload/accounting.jsonl | wc -l)" 2
}

@test "a user's jobs stop at their share, and those that ask come first" {
  # Each of these has started its daemons, and keeps them.
  for i in 1 2; do
    submit -p wide -w node1 --wrap "srun --mpi=pmix probe.openmpi && touch held.$i && ./gate share"
  done
  wait_until 60 has_files 2 held
  has_daemons node1-bf 2
  run -0 user srun -p wide -N2 --mpi=pmix probe.openmpi
  assert_ranks 2
  assert_offloaded "$(last_job)" 0 0

  for i in 3 4 5; do submit -p wide -w node1 --dpu-offload --wrap "touch held.$i && ./gate share"; done
  wait_until 60 has_files 5 held
  has_daemons node1-bf 5
  # The count outlives the launcher.
  on login kill -KILL "$(launcher_pid node1)"
  run user srun -p wide -w node1 --dpu-offload echo ran
  assert_failure
  assert_output '^dpu-offload: node1: your jobs already have 3 sets of daemons .* your share\. Wait'
  refute_output '^ran$'

  run -0 user --user bob srun -p wide -N2 --mpi=pmix --dpu-offload probe.openmpi
  assert_probed "$(last_job)" '' 2 2
  release share
  assert_clean
  run -0 user srun -p wide -w node1 --dpu-offload true
}

@test "a job that did not ask gets daemons at its first MPI_Init, also from a later launcher" {
  need_pmix
  script late-start <<'EOF'
((SLURM_PROCID)) || ./gate before
exec probe.openmpi
EOF
  job=$(submit -N2 -n6 --wrap 'srun --mpi=pmix late-start && ./gate between && srun --mpi=pmi2 probe.mpich')
  reach before
  has_daemons node1-bf 0
  on login kill -KILL "$(launcher_pid node1)"
  release before
  reach between
  has_daemons node2-bf 1
  # The next step finds that its daemon has died, and gets a new one.
  signal KILL node2-bf dpu-offload-daemon
  wait_until 20 has_daemons node2-bf 0
  release between
  finish "$job"
  assert_ranks 6 2
  refute_output 'dpu-offload: '
  (($(job_counter "$job" operations) >= 6))
}

@test "steps that ask and steps that do not share one set of daemons" {
  job=$(submit -w node1,node2 --wrap 'srun --mpi=pmix probe.openmpi &&
    srun --mpi=pmix --dpu-offload probe.openmpi && srun --mpi=pmix probe.openmpi && ./gate mixed')
  reach mixed
  has_daemons node2-bf 1
  release mixed
  finish "$job"
  assert_probed "$job" '' 6 2
}

@test "nobody can start the daemons of another user's job" {
  job=$(submit -w node2 --wrap './gate foreign')
  reach foreign
  run user --user bob --node node2 env "OFFLOAD_CONFIG_FILE_PATH=/run/dpu-offload/jobs/$job/builtin-pauto/endpoints.cfg" \
    "$PREFIX/lib/dpu-offload/probe"
  assert_failure
  assert_output 'no job of yours has daemons to start'
  has_daemons node2-bf 0
  release foreign
  finish "$job"
}

@test "all tasks of a step can ask for the status at once" {
  run -0 user srun -w node2 -n32 --overcommit --dpu-offload dpu-offload status
  assert_lines 32 '^node2-bf .* alice .* running '
}
