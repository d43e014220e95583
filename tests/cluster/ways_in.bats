#!/usr/bin/env bats
# Every way in which a job asks for its DPUs.
# transports: agent ssh

load helpers

setup_file() { cluster_up --nodes 3; }

@test "srun offloads an Open MPI and an MPICH program" {
  run -0 user srun -N3 --mpi=pmix --dpu-offload probe.openmpi
  assert_ranks 3
  assert_probed "$(last_job)" '' 3 3
  run -0 user srun -N3 --mpi=pmi2 --dpu-offload probe.mpich
  assert_ranks 3
  assert_probed "$(last_job)" '' 3 3
}

@test "a job without the option gets no daemon, variable or record" {
  job=$(submit -N2 --wrap 'srun env && ./gate plain')
  reach plain
  has_daemons node1-bf 0
  has_daemons node2-bf 0
  release plain
  finish "$job"
  assert_lines 2 '^SLURM_PROCID='
  refute_output 'OFFLOAD_|LD_PRELOAD'
  assert_equal "$(job_records "$job")" ''
}

@test "each rank is given its own node's DPU, and a file that says the same" {
  script show <<'EOF'
[[ $OFFLOAD_CONFIG_FILE_PATH == "$DPU_OFFLOAD_CONFIG_FILE_PATH" ]] || exit 1
dpu-offload config check "$OFFLOAD_CONFIG_FILE_PATH" >/dev/null || exit 1
grep -q "^$HOSTNAME,$HOSTNAME-bf:.*:$DPU_OFFLOAD_SERVER_PORT\$" "$OFFLOAD_CONFIG_FILE_PATH" || exit 1
read -r address _ < <(getent ahostsv4 "$DPU_OFFLOAD_SERVER_ADDR")
echo "$HOSTNAME $address $DPU_OFFLOAD_LIST_DPUS"
EOF
  run -0 user srun -N2 --dpu-offload ./show
  assert_output '^node1 10\.77\.2\.1 .*node1-bf'
  assert_output '^node2 10\.77\.2\.2 .*node2-bf'
}

@test "sbatch: the same daemons serve the script and all its steps, and no step is added" {
  script steps <<'EOF'
./gate start
srun --mpi=pmix probe.openmpi
./gate between
srun --mpi=pmi2 probe.mpich
srun -N1 -n1 printenv SLURM_STEP_ID
./gate end
EOF
  job=$(submit -N2 --dpu-offload steps)
  reach start
  has_daemons node1-bf 1
  first=$(daemon_pids node1-bf)
  release start
  reach between
  has_daemons node2-bf 1
  second=$(daemon_pids node2-bf)
  release between
  reach end
  assert_equal "$(daemon_pids node1-bf) $(daemon_pids node2-bf)" "$first $second"
  has_daemons node3-bf 0
  release end
  finish "$job"
  assert_ranks 2 2
  assert_output '^2$'
  assert_probed "$job" node1 2 2
  assert_probed "$job" node2 2 2
}

@test "#SBATCH --dpu-offload: inner sruns inherit it, change it, or say off" {
  script inner <<'EOF'
#SBATCH --nodes=2
#SBATCH --dpu-offload=min-size=128K
srun --mpi=pmix probe.openmpi bytes=131072
srun --mpi=pmix --dpu-offload=min-size=1M probe.openmpi bytes=524288
srun --mpi=pmix --dpu-offload=off probe.openmpi bytes=2097152
srun --dpu-offload=off env | grep -E '^(LD_PRELOAD|OFFLOAD_|DPU_OFFLOAD_)'
exit 0
EOF
  job=$(submit inner)
  finish "$job"
  assert_ranks 2 3
  refute_output 'dpu_offload|OFFLOAD_'
  assert_probed "$job" '' 2 2 131072
}

@test "salloc: its sruns inherit the option and share daemons" {
  user salloc -N2 --dpu-offload sh -c 'srun --mpi=pmix probe.openmpi && ./gate salloc1 &&
    srun --mpi=pmix probe.openmpi && ./gate salloc2' >"$BATS_TEST_TMPDIR/out" 2>&1 &
  reach salloc1
  has_daemons node2-bf 1
  daemon=$(daemon_pids node2-bf)
  release salloc1
  reach salloc2
  assert_equal "$(daemon_pids node2-bf)" "$daemon"
  release salloc2
  wait $!
  output=$(<"$BATS_TEST_TMPDIR/out")
  assert_ranks 2 2
  assert_probed "$(last_job)" '' 4 2
}

@test "a plain job's one inner srun has the option" {
  job=$(submit -N2 --wrap 'srun --mpi=pmix --dpu-offload probe.openmpi &&
    srun --mpi=pmix probe.openmpi bytes=524288')
  finish "$job"
  assert_ranks 2 2
  assert_probed "$job" '' 2 2
}

# Slurm's ring fence can hang such steps, so they take the tree, which TreeWidth makes wait.
@test "steps on subsets of the job's nodes" {
  job=$(submit -N3 --dpu-offload --wrap 'export SLURM_PMIX_FENCE=tree
    srun -N2 -n2 -w node2,node3 --mpi=pmix probe.openmpi &&
    srun -N2 -n2 -w node1,node3 --mpi=pmix probe.openmpi')
  finish "$job"
  assert_ranks 2 2
  assert_probed "$job" node1 1 2
  assert_probed "$job" node2 1 2
  assert_probed "$job" node3 2 2
}

@test "overlapping steps that start together share one daemon" {
  script overlap <<'EOF'
for step in 1 2 3; do
  srun --overlap --dpu-offload --mpi=pmix sh -c "./gate overlap$step && exec probe.openmpi rounds=5" &
done
wait
EOF
  job=$(submit -N2 overlap)
  for step in 1 2 3; do reach overlap$step; done
  wait_until 10 has_daemons node1-bf 1
  wait_until 10 has_daemons node2-bf 1
  for step in 1 2 3; do release overlap$step; done
  finish "$job"
  assert_ranks 2 3
  assert_probed "$job" '' 30 2
}

@test "each element of an array has daemons of its own" {
  script element <<'EOF'
echo "$SLURM_JOB_ID" >"element$SLURM_ARRAY_TASK_ID.id"
srun --mpi=pmix probe.openmpi rounds="$SLURM_ARRAY_TASK_ID" && ./gate "element$SLURM_ARRAY_TASK_ID"
EOF
  submit --array=1-2 -N2 -w node1,node2 --dpu-offload element
  reach element1
  reach element2
  has_daemons node1-bf 2
  release element1
  wait_until 20 has_daemons node1-bf 1
  release element2
  assert_probed "$(<"$SHARE/element1.id")" '' 2 2
  assert_probed "$(<"$SHARE/element2.id")" '' 4 2
}

@test "one MPI world spans the components of a heterogeneous job" {
  spans() {
    job=$(submit --dpu-offload -w node1 -n1 : --dpu-offload -w node2,node3 -N2 -n2 \
      --wrap "srun --het-group=0,1 $*")
    finish "$job"
    assert_ranks 3
    assert_probed "$job" node1 1 3
    assert_probed $((job + 1)) '' 2 3
  }
  spans --mpi=pmi2 probe.mpich
  # An older srun can hang as such a PMIx step ends, plugin or not: see docs/failures.md.
  # Each component starts a thread in the same variables, so srun waits for one that it never stopped.
  if slurm_is_at_least 24.05.5; then spans --mpi=pmix probe.openmpi; fi
}

@test "a requeued job gets new daemons" {
  script requeued <<'EOF'
srun --mpi=pmix probe.openmpi && ./gate "run${SLURM_RESTART_COUNT:-0}"
EOF
  job=$(submit -N2 --dpu-offload --requeue --open-mode=append requeued)
  reach run0
  before=$(daemon_pids node1-bf)
  on login scontrol requeue "$job"
  wait_until 20 job_is "$job" PENDING
  has_daemons node1-bf 0
  # Slurm refuses a credential made in the second in which it revoked the last one.
  on login scontrol update JobId="$job" StartTime=now+2
  reach run1
  has_daemons node1-bf 1
  refute assert_equal "$(daemon_pids node1-bf)" "$before"
  release run1
  finish "$job"
  assert_ranks 2 2
  assert_probed "$job" '' 4 2
}

@test "--export=NONE keeps the option, for sbatch and for srun" {
  script bare <<EOF
printenv DPU_OFFLOAD_SERVER_PORT >/dev/null && echo "the script has a daemon"
srun --mpi=pmi2 --export=UCX_NET_DEVICES=eth0 "$PREFIX/tests/bin/probe.mpich"
EOF
  job=$(submit -N2 --export=NONE --dpu-offload bare)
  finish "$job"
  assert_output '^the script has a daemon$'
  assert_ranks 2
  assert_probed "$job" '' 2 2

  run -0 user srun -N2 --export=NONE --dpu-offload /usr/bin/printenv DPU_OFFLOAD_SERVER_PORT
  assert_lines 2 '^[0-9]+$'
}

@test "Open MPI's mpirun in a batch job: every rank uses its own node's DPU" {
  job=$(submit -N3 --ntasks-per-node=2 --dpu-offload --wrap 'mpirun.openmpi probe.openmpi')
  finish "$job"
  assert_ranks 6
  for node in node1 node2 node3; do assert_probed "$job" $node 2 6; done
}

@test "MPICH's mpirun in a batch job: every rank uses its own node's DPU" {
  job=$(submit -N3 --ntasks-per-node=2 --dpu-offload --wrap 'mpirun.mpich probe.mpich')
  finish "$job"
  assert_ranks 6
  for node in node1 node2 node3; do assert_probed "$job" $node 2 6; done
}

@test "both mpiruns under salloc, from the login node" {
  run -0 user salloc -N2 --dpu-offload sh -c 'mpirun.openmpi -n 2 probe.openmpi &&
    mpirun.mpich -n 2 probe.mpich'
  assert_ranks 2 2
  for node in node1 node2; do assert_probed "$(last_job)" $node 2 2; done
}

@test "jobs of two users share a DPU, and one outlives the other" {
  alice=$(submit -N2 -w node1,node2 --dpu-offload --wrap 'srun --mpi=pmix probe.openmpi && ./gate alice')
  bob=$(user --user bob sbatch --parsable --output=%j.out -N2 -w node1,node2 --dpu-offload \
    --wrap 'srun --mpi=pmix probe.openmpi && ./gate bob && srun --mpi=pmix probe.openmpi')
  reach alice
  reach bob
  run -0 sandbox ps node1-bf
  assert_lines 1 ' 61001 . [^ ]*dpu-offload-daemon'
  assert_lines 1 ' 61002 . [^ ]*dpu-offload-daemon'
  release alice
  assert_probed "$alice" '' 2 2
  release bob
  finish "$bob"
  assert_ranks 2 2
  assert_probed "$bob" '' 4 2
}
