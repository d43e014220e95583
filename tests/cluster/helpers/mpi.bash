# shellcheck shell=bash disable=SC2154  # bats sets $output
# Runs of the programs in tests/mpi.

# for_each_mpi FUNCTION: calls it with $MPI naming each MPI and $PMI the srun option for it.
for_each_mpi() {
  slurm_lacks_pmix || MPI=openmpi PMI=--mpi=pmix "$@"
  MPI=mpich PMI=--mpi=pmi2 "$@"
}

# mpi_cases 'SRUN OPTIONS' RANKS CASE...: every case must pass on a world of that size.
# CASES names another program than mpi_cases.
mpi_cases() {
  local options name
  read -ra options <<<"$1"
  run user srun "$PMI" "--ntasks=$2" "${options[@]}" "${CASES:-mpi_cases}.$MPI" "${@:3}"
  assert_success
  for name in "${@:3}"; do assert_output "^$name: ok on $2 ranks\$"; done
  refute_output 'UCX +(WARN|ERROR)'
}

# assert_exchanged EXCHANGES RANKS BLOCK_KIB: the last job's daemons did that many alltoalls, and no more.
# A rank's block to itself stays on its host.
assert_exchanged() { assert_offloaded "$(last_job)" $(($1 * $2)) $(($1 * $2 * ($2 - 1) * $3 * 2048)); }

# assert_operations COUNT LEAST_KIB: for collectives whose traffic depends on the algorithm.
assert_operations() {
  local job bytes
  job=$(last_job)
  assert_equal "$(job_counter "$job" operations)" "$1" || return
  bytes=$(job_counter "$job" bytes)
  ((bytes >= $2 * 1024)) || fail "the daemons moved $bytes bytes, less than $2 KiB"
}

# UCX 1.17 is the first that reaches a rank's memory here without the rank's help.
expected_memory_path() {
  if pkg-config --atleast-version=1.17 ucx; then echo direct; else echo thread; fi
}

# Needs three nodes. DPUO_SEED and DPUO_ROUNDS choose other and longer programs.
compare_random_programs() {
  local seed=${DPUO_SEED:-1} layout sends
  for layout in '-N2 -n2' '-N3 -n5'; do
    rm -f "$SHARE"/{host,dpu}.*
    # shellcheck disable=SC2086
    user srun "$PMI" $layout "random_messages.$MPI" "$seed" "${DPUO_ROUNDS:-60}" host
    # shellcheck disable=SC2086
    run user srun "$PMI" $layout --dpu-offload=when=always,min-size=4K \
      "random_messages.$MPI" "$seed" "${DPUO_ROUNDS:-60}" dpu
    assert_success
    assert_output "^[0-9]{3,} sends qualify on ${layout#* -n} ranks\$"
    diff <(cat "$SHARE"/host.*) <(cat "$SHARE"/dpu.*)
    sends=$(grep -oE '^[0-9]+' <<<"$output")
    assert_operations $((2 * sends)) $((2 * sends * 4))
    seed=$((seed + 1))
  done
}
