#!/usr/bin/env bats
# An application that we did not write, as Debian packages it.

load helpers
load helpers/mpi

setup_file() {
  need_pmix
  cluster_up --nodes 2
  install -m 644 "$REPO/contrib/apps/poisson.py" "$SHARE"
}

# solve SRUN_OPTION PETSC_OPTION...: 50 steps of CG, each of which exchanges a plane of 128 KiB.
solve() {
  local petsc=(/usr/lib/petscdir/petsc3*/*-real)
  run -0 user env OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 "PETSC_DIR=${petsc[0]}" \
    srun -N2 --mpi=pmix "$1" /usr/bin/python3 poisson.py -n 128 -nz 4 -ksp_type pipecg \
    -pc_type jacobi -ksp_max_it 50 -ksp_norm_type none -ksp_convergence_test skip "${@:2}"
  result=$(grep '^RESULT 50 ' <<<"$output")
}

# calls_on_dpu FUNCTION: from the report in $output.
calls_on_dpu() { awk -v name="$1" '$2 == name && $3 == "DPU" { sum += $4 } END { print sum + 0 }' <<<"$output"; }

assert_daemons_agree_with_report() {
  local calls
  calls=$(awk '$3 == "DPU" { sum += $4 } END { print sum }' <<<"$output")
  assert_operations "$calls" $((calls * 64))
}

@test "PETSc gives the same result, and its first halos go through the DPUs" {
  solve --dpu-offload=off
  expected=$result

  solve --dpu-offload=report
  assert_equal "$result" "$expected"
  (($(calls_on_dpu MPI_Send_init) > 0 && $(calls_on_dpu MPI_Recv_init) > 0))
  assert_daemons_agree_with_report

  solve --dpu-offload=report -sf_type neighbor
  assert_equal "$result" "$expected"
  (($(calls_on_dpu MPI_Ineighbor_alltoallv) > 0))
  assert_daemons_agree_with_report
}
