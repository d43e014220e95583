#!/usr/bin/env bats
# Random programs that mix all that MPI allows around messages and collectives give the host MPI's
# results. DPUO_SEED and DPUO_ROUNDS choose other and longer programs.

load helpers
load helpers/mpi

setup_file() { cluster_up --nodes 3; }

# compare_mix 'LAYOUT' SEED_OFFSET ROUNDS THREADS
compare_mix() {
  local layout option seed=$((${DPUO_SEED:-1} + $2)) rounds=${DPUO_ROUNDS:-$3}
  read -ra layout <<<"$1"
  rm -f "$SHARE"/host.*
  user srun "$PMI" "${layout[@]}" -K "random_mix.$MPI" $seed "$rounds" host "$4"
  for option in --dpu-offload --dpu-offload=when=always,min-size=4K,blocking=on; do
    rm -f "$SHARE"/dpu.*
    run -0 user srun "$PMI" "${layout[@]}" -K $option "random_mix.$MPI" $seed "$rounds" dpu "$4"
    assert_output "^$((rounds * $4)) rounds on ${1#* -n} ranks\$"
    refute_output 'dpu-offload: |UCX +(WARN|ERROR)'
    diff <(cat "$SHARE"/host.*) <(cat "$SHARE"/dpu.*)
    assert_some_offloaded "$(last_job)"
  done
}

@test "between two ranks" { for_each_mpi compare_mix '-N2 -n2' 0 120 1; }

@test "with ranks that share a node" { for_each_mpi compare_mix '-N3 -n4' 1 40 1; }

@test "in three threads" { for_each_mpi compare_mix '-N2 -n2' 2 20 3; }
