# shellcheck shell=bash disable=SC2154  # bats sets $output
# Steps that go wrong within a job whose other steps must not notice. The agent needs SMALL_MEMORY.

# shellcheck disable=SC2034
SMALL_MEMORY=(--agent 'agent.memory_max = "224M"')

# bad_step JOB CASE
bad_step() {
  run user srun "--jobid=$1" --overlap --kill-on-bad-exit -N2 -n3 --mpi=pmix \
    --dpu-offload=min-size=1,when=always mpi_cases.openmpi "$2"
  assert_failure
}

step_with_dying_rank() { bad_step "$1" dies_in_transfer && assert_output 'rank 0 dies now'; }

greedy_step() {
  bad_step "$1" posts_without_end &&
    assert_output 'dpu-offload: .*node1-bf: .* its share of memory_max \(224 MiB\)'
}
