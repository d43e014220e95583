#!/usr/bin/env bats
# Under mode=prefer a job outlives its DPUs and its limits. Ranks that disagree never hang in silence.
# shellcheck disable=SC2317  # for_each_mpi calls the functions named check

load helpers
load helpers/mpi

setup_file() { cluster_up --nodes 3; }

readonly warning='^dpu-offload: warning: the hosts do all communication from here on: '

# survives CASE RANKS CMD...: CMD strikes once all ranks are ready. The job's results are right, and
# it is warned once.
survives() {
  local job sign=$SHARE/struck
  rm -f "$sign"
  job=$(submit -N "$(($2 < 3 ? $2 : 3))" -n "$2" --dpu-offload="mode=prefer,report,when=${WHEN:-always}" \
    --wrap "FAULT_SIGN=$sign srun $PMI mpi_cases.$MPI $1")
  all_are_ready() { (($(sort -u "$SHARE/$job.out" | grep -c ': ready$') == $1)); }
  wait_until 60 all_are_ready "$2"
  "${@:3}"
  touch "$sign"
  finish "$job"
  assert_output "^$1: ok on $2 ranks\$"
  assert_lines 1 'warning'
  assert_output "$warning.*node2-bf"
  assert_output ' host +[0-9]+  after a failure of the DPUs$'
  refute_output 'UCX +(WARN|ERROR)'
}

kill_daemon() { signal KILL node2-bf dpu-offload-daemon; }

@test "a daemon dies while nothing is in flight" {
  check() {
    survives fault_while_idle 4 kill_daemon
    assert_output 'MPI_Ialltoall +DPU +4 '
  }
  for_each_mpi check
}

@test "a daemon dies when one rank has posted, or a send has left only its copy" {
  check() {
    survives fault_while_posted 3 kill_daemon
    survives fault_after_send 2 kill_daemon
  }
  for_each_mpi check
}

@test "a daemon dies, or its agent restarts, in mid-operation" {
  for_each_mpi survives fault_while_busy 3 kill_daemon
  WHEN=faster MPI=mpich PMI=--mpi=pmi2 survives fault_while_idle 2 kill_daemon
  MPI=openmpi PMI=--mpi=pmix survives fault_while_busy 2 sandbox service node2-bf restart agent
}

@test "a DPU is cut off, or freezes" {
  MPI=openmpi PMI=--mpi=pmix survives fault_while_idle 3 sandbox link node2-bf down
  sandbox link node2-bf up
  sandbox reboot node2-bf
  MPI=mpich PMI=--mpi=pmi2 survives fault_while_busy 2 signal STOP node2-bf dpu-offload-daemon
}

@test "every kind and datatype gives the host MPI's results after a failure" {
  check() {
    local job
    rm -f "$SHARE"/{host,dpu}.*
    user srun "$PMI" -N2 -n4 "random_program.$MPI" 2 30 host
    job=$(submit -w node1,node2 -n4 --dpu-offload=mode=prefer,when=always,min-size=4K,blocking=on \
      --wrap "srun $PMI random_program.$MPI 2 30 dpu 3")
    wait_until 60 grep -q paused "$SHARE/$job.out"
    kill_daemon
    touch "$SHARE/dpu.go"
    finish "$job"
    assert_lines 1 "$warning"
    diff <(cat "$SHARE"/host.?) <(cat "$SHARE"/dpu.?)
  }
  for_each_mpi check
}

@test "without a failure, prefer offloads and counts as require does, and a late rank is no fault" {
  check() {
    mpi_cases '-N3 --dpu-offload=mode=prefer' 3 exchange
    assert_exchanged 1 3 1024
    mpi_cases '-N3 --dpu-offload=mode=prefer,when=always' 3 late_to_collective
    refute_output 'dpu-offload'
    # But for the two in place.
    assert_operations $((2 * 3 * 4)) 128
  }
  for_each_mpi check
}

@test "a rank that is short of descriptors or address space costs one warning" {
  check() {
    for limit in '-n 32' '-v 250000'; do
      run -0 user srun "$PMI" -N2 --dpu-offload=mode=prefer bash -c \
        "((SLURM_PROCID == 0)) || ulimit $limit; exec exchange.$MPI"
      assert_lines 2 .
      assert_output '^c: ok on 2 ranks$'
      assert_output "^dpu-offload: warning: .* node2: .* raise .ulimit ${limit% *}"
    done
  }
  for_each_mpi check
}

@test "sizes that differ and are both large: the host's outcome under prefer, else an error" {
  check() {
    mpi_cases '-N3 --dpu-offload=mode=prefer' 3 both_sizes_large
    assert_lines 3 '^rank .: delivered$'
    assert_lines 1 "$warning.*the ranks disagree"
    run user srun "$PMI" -N2 --dpu-offload "mpi_cases.$MPI" both_sizes_large
    assert_failure
    assert_lines 2 '^rank .: refused$'
    assert_output '^dpu-offload: .*the ranks disagree'
  }
  for_each_mpi check
}

@test "a call that only one rank makes in vain, and a persistent barrier in a Waitall, do no harm" {
  check() {
    mpi_cases '-N2 --dpu-offload=when=always' 2 refused_on_one_rank host_persistent_among_ours
    assert_operations $((2 * (5 + 2))) 128
  }
  for_each_mpi check
}

@test "a broadcast whose root is below min-size reaches larger buffers" {
  need_pmix
  MPI=openmpi PMI=--mpi=pmix mpi_cases '-N3 --dpu-offload' 3 root_size_small
  assert_lines 3 '^rank .: delivered$'
  assert_output '^dpu-offload: warning: ranks [12] and 0 give different sizes'
}

@test "a gather that the host MPI truncates at the root leaves later calls in order" {
  run -0 user srun --mpi=pmi2 -N2 --dpu-offload=min-size=1,blocking=on mpi_cases.mpich gather_truncated_at_root
  assert_output '^gather_truncated_at_root: ok on 2 ranks$'
  # MPICH 4.0's root leaves the other rank's block unread, and its UCX says so without us too.
  output=$(grep -v 'tag-receive descriptor .* was not matched' <<<"$output")
  refute_output 'UCX +(WARN|ERROR)'
  assert_operations $((2 * 5)) 128
}

@test "other sizes on both sides of min-size end the step with the cause" {
  for name in root_size_large block_never_sent; do
    run user srun --mpi=pmix -N2 --dpu-offload mpi_cases.openmpi $name
    assert_failure
    assert_output '^dpu-offload: ranks [01] and [01] give different sizes to .* collective number 1, '
  done
  run user srun --mpi=pmix -N2 --ntasks-per-node=2 --dpu-offload=procs=1 mpi_cases.openmpi last_size_small
  assert_failure
  assert_output '^dpu-offload: rank 3 and others give different sizes to .* collective number 1, '
}

@test "a broadcast's ranks do not wait for a late one" {
  need_pmix
  MPI=openmpi PMI=--mpi=pmix mpi_cases '-N2 --ntasks-per-node=2 --dpu-offload=procs=1,blocking=on,when=always' 4 \
    broadcast_without_late_rank
}
