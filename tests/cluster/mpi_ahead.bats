#!/usr/bin/env bats
# Sends that go ahead to the receiver's DPU. The pool can spare 16 buffers, so many find no room.
# shellcheck disable=SC2317  # for_each_mpi calls the functions named check

load helpers
load helpers/mpi

setup_file() { cluster_up --nodes 3 --agent 'daemon.pool = "10M"'; }

@test "a send reaches the receiver's DPU before any receive is posted" {
  has_sent() { assert_equal "$(live_counter node1 "$job" operations)" 1; }
  job=$(submit -N2 -w node1,node2 --dpu-offload --wrap 'srun --mpi=pmix mpi_cases.openmpi send_goes_ahead')
  wait_until 60 has_sent
  assert_equal "$(live_counter node2 "$job" bytes)" 0
  release ahead
  finish "$job"
  assert_output '^send_goes_ahead: ok on 2 ranks$'
  assert_offloaded "$job" 2 $((2 << 20))
}

@test "random programs give the host MPI's outcome" {
  for_each_mpi compare_random_programs
}

@test "truncation, freed requests, threads and messages that nobody receives are as without" {
  check() {
    mpi_cases '-N2 --dpu-offload=when=always' 2 threads_share_tags truncation freed_requests \
      synchronous_send_waits receiver_in_barrier
    mpi_cases '-N2 --dpu-offload=min-size=1' 2 both_send_first leftovers
    refute_output 'dpu-offload'
  }
  for_each_mpi check
}
