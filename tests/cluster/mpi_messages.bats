#!/usr/bin/env bats
# Point-to-point messages keep all of MPI's rules. The daemons count each at both of its ends.
# shellcheck disable=SC2317  # for_each_mpi calls the functions named check

load helpers
load helpers/mpi

setup_file() { cluster_up --nodes 3; }

# assert_messages COUNT KIB_EACH
assert_messages() { assert_offloaded "$(last_job)" $((2 * $1)) $((2 * $1 * $2 * 1024)); }

@test "a message arrives while neither rank makes a call, whichever posted first, but not with p2p=off" {
  check() {
    mpi_cases '-N2 --dpu-offload=when=always' 2 message_without_calls
    assert_lines 4 '^arrived$'
    assert_messages 4 1024
    mpi_cases '-N2 --dpu-offload=p2p=off --export=ALL,WATCH_SECONDS=0' 2 message_without_calls exchange
    assert_exchanged 1 2 1024
  }
  for_each_mpi check
}

@test "random programs with wildcards, probes and cancels give the host MPI's outcome" {
  for_each_mpi compare_random_programs
}

@test "sends complete while the other rank sits in a barrier" {
  check() {
    mpi_cases '-N2 --dpu-offload=when=always' 2 receiver_in_barrier
    # Two copies fit, and a third if the receiver has fetched the first before its barrier.
    (($(job_counter "$(last_job)" operations) >= 4))
    mpi_cases '-N2 --dpu-offload' 2 sender_in_barrier
    assert_messages 1 1024
  }
  for_each_mpi check
}

@test "a program that relies on buffering runs, and one that leaves messages behind ends quietly" {
  check() {
    mpi_cases '-N2 --dpu-offload=min-size=1' 2 both_send_first leftovers
    refute_output 'dpu-offload'
    assert_offloaded "$(last_job)" 4 4000
    mpi_cases '-N2 --dpu-offload=min-size=1' 2 both_send_first leftovers_on_dpu
    refute_output 'dpu-offload'
  }
  for_each_mpi check
}

@test "freed requests complete, and a synchronous send waits for its receive" {
  check() {
    mpi_cases '-N2 --dpu-offload=report' 2 freed_requests synchronous_send_waits
    assert_output 'MPI_Isend +host +1 +synchronous, buffered or ready mode$'
    assert_messages 1 128
  }
  for_each_mpi check
}

@test "a buffer that is too short gives one MPI_ERR_TRUNCATE, and bad arguments the host's error" {
  check() {
    mpi_cases '-N2 --dpu-offload=when=always' 2 truncation refused_messages
    assert_operations 24 $((7 * 256))
  }
  for_each_mpi check
}

@test "MPI_Waitall in a threaded program reports a receive that has failed already" {
  check() { mpi_cases '-N2 --dpu-offload=when=always' 2 threads_truncate_at_once; }
  for_each_mpi check
}

@test "short messages of every length, and more tags than are counted" {
  check() {
    mpi_cases '-N2 --dpu-offload=when=always' 2 short_messages many_tags
    assert_messages 3 128
  }
  for_each_mpi check
}

@test "every form of Sendrecv, and the large-count calls" {
  check() {
    mpi_cases '-N2 --dpu-offload=when=always' 2 exchange_forms
    assert_messages $((2 * $(grep -oP '^\d+(?= forms)' <<<"$output"))) 128
  }
  for_each_mpi check
}

@test "vector and subarray types with long runs are not packed" {
  check() {
    mpi_cases '-N2 --dpu-offload=report' 2 long_runs
    assert_lines 2 'MPI_(Sendrecv|Ialltoall) +DPU +2 +[0-9.]+ [KM]iB$'
    assert_lines 1 'MPI_Sendrecv +DPU +2 +[0-9.]+ KiB, received$'
    assert_offloaded "$(last_job)" 6 $((8 * 192 * 1024))
  }
  for_each_mpi check
}

@test "threads share a communicator and its tags, and many matched probes are open at once" {
  check() {
    mpi_cases '-N2 --dpu-offload=when=always' 2 threads_share_tags many_matched_probes
    assert_operations 216 $((216 * 128))
  }
  for_each_mpi check
}

@test "a window of receives shares one buffer, as in a benchmark of bandwidth" {
  check() {
    # Only the first overlap of a run meets a marker in the buffer, so each case has its own.
    for form in named wildcard persistent probed shifted; do
      mpi_cases '-N2 --dpu-offload=when=always' 2 "window_$form"
      assert_messages 32 128
    done
  }
  for_each_mpi check
}

@test "threads receive into one buffer" {
  check() {
    mpi_cases '-N2 --dpu-offload=when=always' 2 threads_share_a_buffer
    assert_messages 100 128
  }
  for_each_mpi check
}

@test "of two receives into one buffer, the one that is matched brings its data" {
  check() {
    mpi_cases '-N2 --dpu-offload=when=always' 2 one_of_two_receives
    assert_messages 2 128
  }
  for_each_mpi check
}

@test "device buffers, to this node and to another, below min-size and above" {
  check() {
    mpi_cases "-N2 --dpu-offload=report,when=always --export=ALL,CUDA_STAND_IN=$PREFIX/tests/bin/libcuda.so.1" 3 \
      device_messages
    assert_output 'MPI_Send +host +3 +to a rank of the same node$'
    assert_messages 3 128
  }
  for_each_mpi check
}

@test "a device buffer is read only after the program's copies to it have landed" {
  check() {
    mpi_cases "-N2 --dpu-offload=when=always --export=ALL,CUDA_STAND_IN=$PREFIX/tests/bin/libcuda.so.1" 2 \
      device_after_copies
    assert_operations $((2 * 3 * 6)) $((2 * 3 * 6 * 128))
    mpi_cases "-N2 --dpu-offload=when=always --export=ALL,CUDA_STAND_IN=$PREFIX/tests/bin/libcuda.so.1" 2 \
      device_spread_after_copies
  }
  for_each_mpi check
}

@test "from all three Fortran bindings" {
  check() {
    for binding in mpif_h use_mpi use_mpi_f08; do
      run -0 user srun "$PMI" -N2 --dpu-offload=when=always "${binding}_messages.$MPI"
      assert_output '^fortran: ok on 2 ranks$'
      assert_operations $((2 * (2 * 7 + 5 * 7))) $((4 * 7 * 128))
    done
  }
  for_each_mpi check
}

@test "from mpi4py" {
  need_pmix
  run -0 user srun --mpi=pmix -N2 --dpu-offload=when=always /usr/bin/python3 "$PREFIX/tests/bin/mpi4py_messages.py"
  assert_output '^mpi4py: ok on 2 ranks$'
  assert_operations 12 $((12 * 128))
}

@test "a daemon's death is an MPI error at both ends, which names the DPU" {
  check() {
    local job
    job=$(submit -w node1,node2 --dpu-offload=when=always --wrap "srun $PMI mpi_cases.$MPI messages_until_error")
    wait_until 60 grep -q 'rank 1: running' "$SHARE/$job.out"
    signal KILL node2-bf dpu-offload-daemon
    DEADLINE=20 finish "$job"
    assert_lines 2 '^rank [01]: MPI error: dpu-offload: .*node2-bf'
  }
  for_each_mpi check
}

@test "a receive learns that its sender's daemon is silent" {
  job=$(submit -w node1,node2 --dpu-offload --wrap 'srun --mpi=pmix mpi_cases.openmpi lone_receive')
  wait_until 60 grep -q running "$SHARE/$job.out"
  signal STOP node1-bf 'dpu-offload-(agent|daemon)'
  ranks_have_ended() { [[ ! $(pids node1 node2 mpi_cases.openmpi) ]]; }
  ended=0
  wait_until 10 ranks_have_ended || ended=$?
  sandbox reboot node1-bf
  ((ended == 0))
  finish "$job" FAILED
  assert_output '^dpu-offload: .*daemon on node1-bf'
}
