#!/usr/bin/env bats
# The UCC front end, with conda-forge's UCC and its Open MPI.
# shellcheck disable=SC2154  # with_mpi sets mpi_env

load helpers
load helpers/conda

setup_file() {
  need_pmix
  need_conda
  cluster_up
  local root=$CONDA/openmpi
  cc -O1 -pthread -I"$root/include" "$REPO/tests/ucc/program.c" -o "$SHARE/ucc_program" -L"$root/lib" -lmpi -lucc \
    -Wl,--unresolved-symbols=ignore-in-shared-libs
}

setup() {
  with_mpi openmpi
  mpi_env+=(UCC_TLS=ucp)
  coll_ucc=(OMPI_MCA_coll_ucc_enable=1 OMPI_MCA_coll_ucc_priority=100)
}

# launch [VARIABLE=VALUE...] srun ARG...
launch() { user env "${mpi_env[@]}" SLURM_MPI_TYPE=pmix "$@"; }

@test "our description of UCC's interface is UCC's own" {
  c++ -std=c++20 -fsyntax-only -I"$REPO" -I"$CONDA/openmpi/include" "$REPO/tests/ucc/abi_check.cpp"
}

@test "a program's own collectives, on subteams and persistent too" {
  run -0 launch srun -N2 -n4 --dpu-offload=mpi=off,ucc=on,report ./ucc_program all
  assert_lines 4 '^all: ok$'
  # Each rank has 11 large calls on each of two teams, and 2 + 4 ranks start a split alltoallv 3 times.
  assert_output '^dpu-offload: +alltoallv +DPU +18$'
  assert_output '^dpu-offload: +allreduce +host +16$'
  assert_output "the daemons completed $((4 * 11 * 2 + 18)) operations"
  assert_equal "$(job_counter "$(last_job)" operations)" $((4 * 11 * 2 + 18))
}

@test "PyTorch's calls: with time-outs, and on lists of tensors that have no base" {
  run -0 launch srun -N2 -n3 --dpu-offload=mpi=off,ucc=on,report ./ucc_program pytorch
  assert_lines 3 '^pytorch: ok$'
  assert_output 'the daemons completed 15 operations'
}

@test "a collective that passes its time-out says so, and ends" {
  run -0 launch srun -N2 --dpu-offload=mpi=off,ucc=on ./ucc_program abandoned
  assert_output '^rank 0: Timeout expired$'
  assert_output '^dpu-offload: .*allreduce passed its time-out of 0.5 s'
}

@test "an alltoallv arrives while no rank makes a call; without ucc=on, the DPUs take no part" {
  run -0 launch srun -N2 --dpu-offload=ucc=on ./ucc_program no_calls 30
  assert_lines 2 '^rank [01]: arrived$'
  assert_offloaded "$(last_job)" 2 $((2 * 2 * 131072))
  run -0 launch srun -N2 --dpu-offload ./ucc_program no_calls 0
  assert_offloaded "$(last_job)" 0 0
}

@test "Open MPI's coll/ucc is served with mpi=off, and with both front ends nothing is offloaded twice" {
  run -0 launch "${coll_ucc[@]}" srun -N2 --dpu-offload=mpi=off,ucc=on,report probe.openmpi rounds=3
  assert_ranks 2
  assert_output '^dpu-offload: +alltoall +DPU +6$'
  assert_probed "$(last_job)" '' 6 2
  run -0 launch "${coll_ucc[@]}" srun -N2 --dpu-offload=ucc=on,report probe.openmpi rounds=3
  assert_ranks 2
  refute_output UCC
  assert_probed "$(last_job)" '' 6 2
}

@test "without a DPU, require ends the step and prefer leaves all to UCC" {
  edit node2 /etc/dpu-offload/site.toml 's/node\[1-2\]/node1/'
  run -0 launch "${coll_ucc[@]}" srun -N2 --dpu-offload=mpi=off,ucc=on,mode=prefer probe.openmpi
  assert_ranks 2
  assert_lines 1 'warning: UCC runs on the hosts: node2: '
  assert_offloaded "$(last_job)" 0 0
  run launch "${coll_ucc[@]}" srun -N2 --dpu-offload=mpi=off,ucc=on probe.openmpi
  assert_failure
  refute_output ': ok$'
}

@test "a daemon's death is an error for a program, and ends one under Open MPI, which would ignore it" {
  launch srun -N2 --dpu-offload=mpi=off,ucc=on ./ucc_program forever &>"$SHARE/own.out" &
  step=$!
  wait_until 60 grep -q running "$SHARE/own.out"
  signal KILL node2-bf dpu-offload-daemon
  wait $step
  output=$(<"$SHARE/own.out")
  assert_lines 2 '^rank [01]: got an error$'
  assert_output '^dpu-offload: .*node2-bf'
  assert_clean

  launch "${coll_ucc[@]}" srun -N2 --dpu-offload=mpi=off,ucc=on probe.openmpi seconds=80 &>"$SHARE/mpi.out" &
  step=$!
  wait_until 60 grep -q running "$SHARE/mpi.out"
  signal KILL node2-bf dpu-offload-daemon
  status=0
  wait $step || status=$?
  output=$(<"$SHARE/mpi.out")
  assert_failure
  assert_output '^dpu-offload: .*node2-bf'
  refute_output 'WRONG DATA|: ok$'
}
