#!/usr/bin/env bats
# The steps of a job share its daemons, and one that fails takes no other along.

load helpers
load helpers/bad_steps

setup_file() {
  need_pmix
  cluster_up --nodes 2 "${SMALL_MEMORY[@]}"
}

# survives FUNCTION: a step runs before, during and after FUNCTION JOB, on the same daemons.
survives() {
  local job daemons
  job=$(submit -N2 -n4 --dpu-offload --wrap \
    "srun --overlap -n2 --dpu-offload=when=always --mpi=pmix probe.openmpi bytes=65536 seconds=600 until=$(gate_name).released")
  wait_until 60 grep -qs running "$SHARE/$job.out"
  daemons=$(pids node{1,2}-bf dpu-offload-daemon)
  "$1" "$job"
  assert_equal "$(pids node{1,2}-bf dpu-offload-daemon)" "$daemons"
  release "$(gate_name)"
  finish "$job"
  assert_ranks 2
}

@test "a rank that dies in mid-transfer" {
  twice() { step_with_dying_rank "$1" && step_with_dying_rank "$1"; }
  survives twice
}

@test "a step that posts until its share of memory_max is used up" {
  [[ ${DPUO_PRESET:-} != *san ]] || skip "the agent sets no memory limit under a sanitizer"
  survives greedy_step
}
