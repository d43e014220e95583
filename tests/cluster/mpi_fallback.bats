#!/usr/bin/env bats
# Ranks that disagree, lack the plugin, or lose their DPU.
# shellcheck disable=SC2317  # for_each_mpi calls the functions named check

load helpers
load helpers/mpi

setup_file() { cluster_up --nodes 3 --without-plugin node3; }

# Makes Open MPI fetch keys on demand, so that PMIx cannot give the answer.
lazy_pmix=--export=ALL,OMPI_MCA_pmix_base_collect_data=0

# is_stopped NODE MPI
is_stopped() { [[ $(on login ps -o state= -p "$(pids "$1" "mpi_cases.$2")" 2>/dev/null) == T ]]; }

@test "prefer: a node without the plugin is named once, and no message of ours reaches the program" {
  check() {
    mpi_cases '-N3 --dpu-offload=mode=prefer' 3 wildcards exchange
    assert_lines 1 '^dpu-offload: '
    assert_output 'collectives run on the hosts: node3: rank 2 runs without the MPI interposer'
    assert_exchanged 0 0 0
  }
  for_each_mpi check
}

@test "require: a node without the plugin ends the step, and is named" {
  check() {
    run user srun "$PMI" -N3 --dpu-offload "mpi_cases.$MPI" exchange
    assert_failure
    assert_output '^dpu-offload: node3: rank 2 runs without the MPI interposer'
    refute_output 'exchange: ok'
  }
  for_each_mpi check
}

@test "rank 0 without the interposer is named too" {
  check() {
    run user srun "$PMI" -w node1,node2 --dpu-offload=mode=prefer bash -c \
      "((SLURM_PROCID)) || unset DPU_OFFLOAD_OPTIONS; exec mpi_cases.$MPI wildcards exchange"
    assert_success
    assert_output '^exchange: ok on 2 ranks$'
    assert_lines 1 'collectives run on the hosts: node1: rank 0 runs without'
    assert_exchanged 0 0 0
  }
  for_each_mpi check
}

@test "Open MPI offloads also where PMIx has not collected the keys" {
  MPI=openmpi PMI=--mpi=pmix mpi_cases "-w node1,node2 $lazy_pmix --dpu-offload" 4 wildcards exchange
  assert_exchanged 1 4 1024
  # With no fence at all, Open MPI itself starts reliably only with one rank on a node.
  MPI=openmpi PMI=--mpi=pmix mpi_cases "-w node1,node2 $lazy_pmix,OMPI_MCA_pmix_base_async_modex=1 --dpu-offload" \
    2 wildcards exchange
  assert_exchanged 1 2 1024
}

@test "ranks with different settings agree on the most cautious" {
  check() {
    run user srun "$PMI" -w node1,node2 --dpu-offload=min-size=4,blocking=on bash -c \
      "((SLURM_PROCID == 0)) || DPU_OFFLOAD_OPTIONS=min-size=1M,report
       exec mpi_cases.$MPI exchange small_exchange blocking_exchange"
    assert_success
    assert_lines 3 ': ok on 2 ranks$'
    assert_output 'min-size 1(\.0)? MiB'
    assert_exchanged 1 2 1024
  }
  for_each_mpi check
}

@test "prefer: with one DPU down, all ranks use the host MPI after one warning" {
  sandbox service node2-bf stop agent
  check() {
    mpi_cases '-w node1,node2 --dpu-offload=mode=prefer' 4 wildcards exchange constructors
    assert_lines 1 '^dpu-offload: '
    assert_output '^dpu-offload: warning: collectives run on the hosts: .*node2-bf'
    assert_exchanged 0 0 0
  }
  for_each_mpi check
  sandbox service node2-bf start agent
}

@test "a daemon's death is an MPI error, on the collective's communicator, that names the DPU" {
  check() {
    local job
    job=$(submit -w node1,node2 --dpu-offload=when=always --wrap "srun $PMI mpi_cases.$MPI until_error")
    wait_until 60 grep -q 'rank 1: running' "$SHARE/$job.out"
    signal KILL node2-bf dpu-offload-daemon
    DEADLINE=20 finish "$job"
    assert_lines 2 '^rank [01]: MPI error: dpu-offload: .*node2-bf'
  }
  for_each_mpi check
}

# ends_step SIGNAL: sent to all that runs on node2's DPU, while only node2's rank uses it.
ends_step() {
  local job
  job=$(submit -w node1,node2 --dpu-offload=when=always --wrap "srun $PMI mpi_cases.$MPI lone_collective")
  wait_until 60 grep -q running "$SHARE/$job.out"
  signal "$1" node2-bf 'dpu-offload-(agent|daemon)'
  ranks_have_ended() { [[ ! $(pids node1 node2 "mpi_cases.$MPI") ]]; }
  local ended=0
  wait_until 10 ranks_have_ended || ended=$?
  sandbox reboot node2-bf
  ((ended == 0))
  finish "$job" FAILED
  assert_output '^dpu-offload: .*daemon on node2-bf'
}

@test "a daemon's death ends the ranks that wait in the host MPI too" {
  for_each_mpi ends_step KILL
}

@test "a DPU's silence ends the ranks that wait in the host MPI too" {
  for_each_mpi ends_step STOP
}

@test "on the thread path, a rank that owes its dead daemon an answer gets an error and does not abort" {
  need_pmix
  job=$(submit -w node1,node2 --dpu-offload \
    --wrap 'DPU_OFFLOAD_MEMORY_PATH=thread srun --mpi=pmix mpi_cases.openmpi error_while_stopped')
  for node in node1 node2; do wait_until 60 is_stopped $node openmpi; done
  for node in node1 node2; do signal KILL $node-bf dpu-offload-daemon; done
  for node in node1 node2; do signal CONT $node mpi_cases.openmpi; done
  DEADLINE=30 finish "$job"
  assert_output '^error_while_stopped: ok on 2 ranks$'
  assert_output '^dpu-offload: node1 lost the daemon on node1-bf'
}
