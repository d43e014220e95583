#!/usr/bin/env bats
# Slow and missing ranks, with the other ways in which MPIs reach their process manager.
# shellcheck disable=SC2154  # with_mpi sets mpi_env

load helpers
load helpers/mpi
load helpers/conda

setup_file() {
  need_conda
  DEFAULT_FENCE=1 cluster_up
  # Rank 3 is not its node's first, which in these MPIs does most of the talking.
  script last-is <<'EOF'
if ((${PMIX_RANK:-$PMI_RANK} == 3)); then
  if [[ $1 == slow ]]; then sleep 2; else unset DPU_OFFLOAD_OPTIONS; fi
fi
exec exchange.mpich
EOF
}

# tells_apart LAUNCHER...: for four ranks on two nodes.
tells_apart() {
  local allocation=(env "${mpi_env[@]}" salloc --quiet -N2 --ntasks-per-node=2 --dpu-offload=mode=prefer)
  run -0 user "${allocation[@]}" "$@" ./last-is slow
  assert_equal "$output" 'c: ok on 4 ranks'
  assert_used_dpus
  run -0 user "${allocation[@]}" "$@" ./last-is missing
  assert_output '^c: ok on 4 ranks$'
  assert_lines 1 'dpu-offload: '
  assert_output 'on the hosts: (node2: )?rank 3 runs without the MPI interposer'
}

@test "MPICH 5 under its own mpiexec, where only some ranks join a barrier" {
  with_mpi mpich
  tells_apart "$CONDA/mpich/bin/mpiexec" -iface eth0 -n 4
}

@test "Intel MPI through PMI-2" {
  with_mpi impi
  mpi_env+=(I_MPI_PMI=pmi2 I_MPI_PMI_LIBRARY=/usr/lib/x86_64-linux-gnu/libpmi2.so.0)
  tells_apart srun --mpi=pmi2
}

@test "Intel MPI through PMIx, where only some ranks put anything" {
  need_pmix
  with_mpi impi
  mpi_env+=(I_MPI_PMI=pmix I_MPI_PMI_LIBRARY=/usr/lib/x86_64-linux-gnu/libpmix.so.2)
  tells_apart srun --mpi=pmix
}
