#!/usr/bin/env bats
# Programs without MPI, through the C API and PMIx.

load helpers

MiB=1048576

setup_file() {
  need_pmix
  DEFAULT_FENCE=1 cluster_up --nodes 4 --agent 'daemon.pool = "8M"'
}

@test "the alltoall example gets its data without making a call, on 2 and 4 nodes" {
  for nodes in 2 4; do
    run -0 user srun -N$nodes --mpi=pmix --dpu-offload example-alltoall
    assert_lines $nodes "data arrived without a call; node[1-4]-bf wrote $((nodes * MiB)) bytes by the $(memory_path) path"
    assert_offloaded "$(last_job)" $nodes $((2 * nodes * nodes * MiB))
  done
}

@test "on the direct path a collective completes while its rank is stopped" {
  [[ $(memory_path) == direct ]] || skip "needs UCX 1.17"
  job=$(start_probe stop stopped)
  is_stopped() { sandbox ps node1 | awk '$4 ~ /^T/ && $5 ~ /api-probe/ { found = 1 } END { exit !found }'; }
  has_completed() { assert_equal "$(live_counter node1 "$job" operations)" 1; }
  wait_until 10 is_stopped
  release stopped
  wait_until 20 has_completed
  is_stopped
  signal CONT node1 api-probe
  finish "$job"
  assert_api_ranks 2 1
  assert_offloaded "$job" 2 $((8 * MiB))
}

@test "every collective, with uneven ranks and two service processes on each DPU" {
  run -0 user srun -N3 -n8 --mpi=pmix --dpu-offload=procs=2 api-probe all
  assert_api_ranks 8 '(9|10)'
  assert_equal "$(job_counter "$(last_job)" operations)" "$(awk '{ sum += $8 } END { print sum }' <<<"$output")"
}

@test "the thread path can be forced" {
  run -0 user env DPU_OFFLOAD_MEMORY_PATH=thread srun -N2 --mpi=pmix --dpu-offload example-alltoall
  assert_lines 2 'data arrived without a call; .* by the thread path'
  assert_offloaded "$(last_job)" 2 $((8 * MiB))
}

@test "the examples build against an installed tree, with pkg-config and with CMake" {
  [[ ${DPUO_PRESET:-release} == release ]] || skip "a sanitized library needs a sanitized program"
  for component in client dev; do
    cmake --install "$REPO/build/release" --prefix "$SHARE/prefix" --component $component
  done
  examples=$SHARE/prefix/share/dpu-offload/examples
  read -ra flags < <(PKG_CONFIG_PATH=$SHARE/prefix/lib/pkgconfig pkg-config --cflags --libs dpu-offload)
  cc -std=c99 -Wall -Wextra -Wpedantic -Werror "$examples/alltoall.c" "${flags[@]}" -o "$SHARE/alltoall"
  cmake -S "$examples" -B "$SHARE/examples" -G Ninja -DCMAKE_PREFIX_PATH="$SHARE/prefix"
  cmake --build "$SHARE/examples" --target notify

  run -0 user env LD_LIBRARY_PATH="$SHARE/prefix/lib" srun -N2 --mpi=pmix --dpu-offload ./alltoall
  assert_lines 2 'data arrived without a call'
  run -0 user srun -N2 -n5 --mpi=pmix --dpu-offload examples/notify
  assert_lines 5 '^rank [0-4]: even=6 odd=4$'
  # Each rank reads and writes 4 bytes, and node1 reads the even sum back to pass it on.
  assert_offloaded "$(last_job)" 5 44
}

@test "ranks learn their places from mpirun's PMIx too" {
  job=$(submit -N2 --ntasks-per-node 2 --dpu-offload --wrap 'mpirun.openmpi api-probe all')
  finish "$job"
  assert_api_ranks 4
  assert_lines 2 ' on node2-bf: ok'
}

@test "ranks meet through Slurm's tree fence, which does not wait on a few nodes" {
  for setting in SLURM_PMIX_FENCE=tree SLURM_PMIX_DIRECT_CONN=false; do
    run -0 user env $setting srun -N4 -n6 --mpi=pmix --dpu-offload api-probe all
    assert_api_ranks 6
  done
}

@test "dpuo_init gives up on a rank that never calls it, on its own node or another" {
  script one-is-absent <<'EOF'
[[ $SLURM_PROCID == 0 ]] || exec sleep 300
# srun may drop the last output of a step that it kills.
exec example-alltoall 2>"absent-$SLURM_NNODES.err"
EOF
  for nodes in 1 2; do
    run user env SLURM_PMIX_TIMEOUT=2 srun -N$nodes -n2 --kill-on-bad-exit --mpi=pmix --dpu-offload one-is-absent
    assert_failure
    run -0 cat "$SHARE/absent-$nodes.err"
    assert_output 'not all ranks called dpuo_init\(\) within 2 s'
  done
}

@test "without PMIx or without offload, dpuo_init says what to do" {
  run -1 user srun -N1 --mpi=none --dpu-offload example-alltoall
  assert_output 'not started under PMIx'
  run user srun -N2 --mpi=pmix example-alltoall
  assert_failure
  assert_output 'no DPU is configured. Start the job with --dpu-offload'
}

@test "the channel benchmark measures both tests in both modes" {
  run -0 user srun -N1 --dpu-offload dpu-offload-bench channel --csv --sizes 0,200K --seconds 0
  assert_lines 8 '^(round-trip|stream),(polling|event),(0|204800),[0-9.]+,[0-9.]+,[0-9.]+$'
}
