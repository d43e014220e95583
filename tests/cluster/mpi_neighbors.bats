#!/usr/bin/env bats
# Neighbourhood and persistent collectives, and many ranks on a node.
# shellcheck disable=SC2317  # for_each_mpi calls the functions named check

load helpers
load helpers/mpi

setup_file() { cluster_up --nodes 2; }

@test "five neighbourhood collectives in three forms on three topologies" {
  check() {
    for ranks in 2 3; do
      mpi_cases '-N2 --dpu-offload=blocking=on,report,when=always' "$ranks" \
        neighbors_on_ring neighbors_directed neighbors_complete
      assert_lines 14 'MPI_(N|In)eighbor_[a-z_]+ +DPU '
      assert_operations $((3 * 19 * ranks)) $((3 * 19 * ranks * 128))
    done
  }
  for_each_mpi check
}

@test "persistent collectives start in any order" {
  check() {
    mpi_cases '-N2 --dpu-offload' 2 starts_in_any_order
    assert_offloaded "$(last_job)" 12 $((12 * 128 * 1024))
  }
  for_each_mpi check
}

@test "an all-to-all is decided by the bytes between two nodes, unless min-size is given" {
  check() {
    # The even one moves all blocks but a rank's own, and the uneven one those between the nodes.
    mpi_cases '-N2 --ntasks-per-node=4 -m cyclic --dpu-offload' 8 many_small_blocks
    assert_offloaded "$(last_job)" 16 $((8 * (7 + 4) * 2 * 4096))
    mpi_cases '-N2 --ntasks-per-node=3 --dpu-offload' 6 many_small_blocks
    assert_offloaded "$(last_job)" 0 0
    mpi_cases '-N2 --ntasks-per-node=4 --dpu-offload=min-size=64K' 8 many_small_blocks
    assert_offloaded "$(last_job)" 0 0
  }
  for_each_mpi check
}

@test "the site's min_size is a floor on the block too" {
  cluster_up --nodes 2 --site 'defaults.min_size = "64K"'
  MPI=openmpi PMI=--mpi=pmix mpi_cases '-N2 --ntasks-per-node=4 --dpu-offload' 8 many_small_blocks
  assert_offloaded "$(last_job)" 0 0
}
