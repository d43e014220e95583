#!/usr/bin/env bats
# MPI_Init with slow and missing ranks, under Slurm's default fences, whose barrier does not wait on
# a few nodes.
# shellcheck disable=SC2317  # for_each_mpi calls the functions named check

load helpers
load helpers/mpi

# Longer than any time limit that the ranks could sensibly have for each other.
DELAY=12
# Makes Open MPI fetch keys on demand.
LAZY=OMPI_MCA_pmix_base_collect_data=0
# And skip its fence. It then starts reliably only with one rank on a node.
NO_FENCE=OMPI_MCA_pmix_base_async_modex=1

setup_file() {
  DEFAULT_FENCE=1 cluster_up --slurm-conf 'PartitionName=wide Nodes=ALL OverSubscribe=FORCE:8'
  # with RANKS SHELL_TEXT CMD...: runs CMD, on the listed ranks after that text.
  script with <<'EOF'
[[ ,$1, != *,${PMIX_RANK:-$PMI_RANK},* ]] || eval "$2"
shift 2
exec "$@"
EOF
}

preload() { echo "LD_PRELOAD+=:$PREFIX/tests/bin/$1"; }

# start CMD...: adds a job of two ranks on two nodes to `jobs`.
start() { jobs+=("$(submit -p wide -N2 --dpu-offload --wrap "${*@Q}")"); }

# All of `jobs` end without a word from us, and have offloaded their exchange.
assert_all_offload() {
  local job
  for job in "${jobs[@]}"; do
    DEADLINE=240 finish "$job"
    assert_output '^c: ok on 2 ranks$'
    refute_output 'dpu-offload: '
    assert_offloaded "$job" 2 $((2 * 128 * 2048))
  done
}

# stopped_ranks COUNT
stopped_ranks() { assert_equal "$(sandbox ps | awk '$4 == "T"' | wc -l)" "$1"; }

@test "a rank that is slow in MPI_Init survives the first messages of the others" {
  need_pmix
  for late in 0 1; do
    run -0 user srun -N2 --mpi=pmix --kill-on-bad-exit --dpu-offload \
      ./with "$late" "$(preload late_fence.so)" exchange.openmpi
    assert_output '^a fence ended late$'
    assert_output '^c: ok on 2 ranks$'
    assert_exchanged 1 2 128
  done
}

@test "a rank that comes late to MPI_Init, or is stopped inside it, is waited for" {
  need_pmix
  local jobs=()
  check() {
    for late in 0 1; do
      start srun "$PMI" ./with "$late" "sleep $DELAY" "exchange.$MPI"
      start srun "$PMI" ./with "$late" "$(preload "late_back_end.$MPI.so")" "exchange.$MPI"
    done
    start "mpirun.$MPI" -n 2 ./with 1 "$(preload "late_back_end.$MPI.so")" "exchange.$MPI"
  }
  for_each_mpi check
  # Here no fence waits for the other node.
  start env $LAZY $NO_FENCE srun --mpi=pmix ./with 1 "sleep $DELAY" exchange.openmpi
  wait_until 120 stopped_ranks 6
  sleep $DELAY
  sandbox ps | awk '$4 == "T" { print $2 }' | on login xargs kill -CONT
  assert_all_offload
}

@test "a rank under valgrind offloads with one that is not" {
  local jobs=()
  check() { start srun "$PMI" ./with 1 "exec valgrind --quiet --tool=none exchange.$MPI" "exchange.$MPI"; }
  for_each_mpi check
  assert_all_offload
}

@test "whichever ranks lack the interposer, one rank warns and no message of ours reaches the program" {
  check() {
    for absent in 0 6 4 0,1,2 3,4,5 0,1,2,3,4,5; do
      run -0 user srun "$PMI" -w node1 -n7 --dpu-offload=mode=prefer \
        ./with "$absent" 'unset DPU_OFFLOAD_OPTIONS' "mpi_cases.$MPI" wildcards
      assert_output '^wildcards: ok on 7 ranks$'
      assert_lines 1 'dpu-offload: '
      assert_output "on the hosts: node1: rank [${absent//,/}] runs without the MPI interposer"
    done
  }
  for_each_mpi check
}

@test "under mpirun too, and where PMIx has not collected the keys" {
  check() {
    job=$(submit -N2 --ntasks-per-node=2 --dpu-offload=mode=prefer --wrap \
      "$* mpirun.$MPI -n 4 ./with 2 'unset DPU_OFFLOAD_OPTIONS' mpi_cases.$MPI wildcards")
    finish "$job"
    assert_output '^wildcards: ok on 4 ranks$'
    assert_lines 1 'dpu-offload: '
    assert_output 'on the hosts: (node2: )?rank 2 runs without the MPI interposer'
  }
  for_each_mpi check
  MPI=openmpi check $LAZY
}

@test "a rank without the interposer may have ended before the others ask about it" {
  need_pmix
  run -0 user srun -N2 --mpi=pmix --dpu-offload=mode=prefer ./with 1 'unset DPU_OFFLOAD_OPTIONS' \
    ./with 0 "$(preload late_fence.so)" alone.openmpi
  assert_lines 2 '^ran$'
  assert_output 'on the hosts: node2: rank 1 runs without the MPI interposer'
}

@test "a rank of another version is named with both" {
  need_pmix
  run -0 user srun -N2 --mpi=pmix --dpu-offload=mode=prefer \
    ./with 1 "LD_PRELOAD=$PREFIX/tests/bin/other_version.so" alone.openmpi
  assert_lines 2 '^ran$'
  assert_output 'on the hosts: node2: rank 1 runs version 2 of the MPI interposer, and others version 3 '
}

@test "a rank asks the process manager about few others, however many there are" {
  run -0 user srun --mpi=pmi2 -w node1 -n12 --overcommit --dpu-offload \
    sh -c 'exec strace --trace=sendto --string-limit=99 --output=requests.$PMI_RANK alone.mpich'
  assert_lines 12 '^ran$'
  # Each looks for its own key, and the two ends of each of 11 links for each other's.
  assert_equal "$(cat "$SHARE"/requests.* | grep -c 'cmd=get .* key=dpu-offload')" $((12 + 2 * 11))
}

@test "where the launcher cannot tell who is there, require offloads and prefer says why not" {
  run -0 user salloc --quiet -N2 --dpu-offload mpirun.mpich -pmi-port -n 2 exchange.mpich
  assert_equal "$output" 'c: ok on 2 ranks'
  assert_exchanged 1 2 128
  run -0 user salloc --quiet -N2 --dpu-offload=mode=prefer mpirun.mpich -pmi-port -n 2 exchange.mpich
  assert_output '^c: ok on 2 ranks$'
  assert_lines 1 'on the hosts: .* does not show whether all ranks have the MPI interposer'
}

@test "a rank that aborts inside MPI_Init still ends the step" {
  run user srun -N2 --mpi=pmi2 --dpu-offload ./with 1 "$(preload abort_in_init.so)" exchange.mpich
  assert_failure
  assert_output 'task 0: (Killed|Terminated)'
}
