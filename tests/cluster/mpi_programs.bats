#!/usr/bin/env bats
# Any correct MPI program gives the same results with offload as without.
# shellcheck disable=SC2317  # for_each_mpi calls the functions named check

load helpers
load helpers/mpi

# The smallest pool, so that collectives must wait for each other's chunks.
setup_file() { cluster_up --nodes 4 --agent 'daemon.pool = "8M"'; }

@test "an alltoall arrives while the ranks make no MPI call, and only with offload" {
  check() {
    for nodes in 2 4; do
      mpi_cases "-N$nodes --dpu-offload=report" "$nodes" no_calls
      assert_lines "$nodes" '^rank [0-9]: arrived$'
      assert_output "memory path: $(expected_memory_path)\$"
      assert_exchanged 1 "$nodes" 1024
      mpi_cases "-N$nodes --export=ALL,WATCH_SECONDS=1" "$nodes" no_calls
      assert_lines "$nodes" '^rank [0-9]: did not arrive$'
      assert_exchanged 0 0 0
    done
  }
  for_each_mpi check
}

@test "on the direct path it arrives while the ranks are stopped" {
  [[ $(expected_memory_path) == direct ]] || skip "needs UCX 1.17 or later"
  check() {
    for nodes in 2 4; do
      mpi_cases "-N$nodes --dpu-offload" "$nodes" stopped
      assert_exchanged 1 "$nodes" 1024
    done
  }
  for_each_mpi check
}

# DPUO_SEED and DPUO_ROUNDS choose other and longer programs.
@test "random programs give the host MPI's results" {
  check() {
    local seed=${DPUO_SEED:-1} layout calls
    for layout in '-N4 -n7' '-N2 -n4'; do
      rm -f "$SHARE"/{host,dpu}.*
      # shellcheck disable=SC2086
      user srun "$PMI" $layout "random_program.$MPI" "$seed" "${DPUO_ROUNDS:-30}" host
      # shellcheck disable=SC2086
      run user srun "$PMI" $layout --dpu-offload=when=always,min-size=4K,blocking=on \
        "random_program.$MPI" "$seed" "${DPUO_ROUNDS:-30}" dpu
      assert_success
      assert_output "^[0-9]{3,} calls qualify on ${layout#* -n} ranks\$"
      diff <(cat "$SHARE"/host.*) <(cat "$SHARE"/dpu.*)
      calls=$(grep -oE '^[0-9]+' <<<"$output")
      assert_operations "$calls" $((calls * 4))
      seed=$((seed + 1))
    done
  }
  for_each_mpi check
}

@test "every kind of communicator offloads, also when freed with a collective pending" {
  check() {
    mpi_cases '-N3 --dpu-offload' 4 constructors partial_children
    assert_exchanged 15 4 128
  }
  for_each_mpi check
}

@test "300 collectives are outstanding on communicators taken in different orders" {
  check() {
    mpi_cases '-N3 --dpu-offload=min-size=64K,when=always' 4 many_outstanding
    assert_exchanged 300 4 64
  }
  for_each_mpi check
}

@test "messages move during every Wait and Test call, and collectives during a receive" {
  check() {
    mpi_cases '-N2 --dpu-offload=when=always' 2 message_during_wait collective_during_receive
    assert_offloaded "$(last_job)" 20 $(((9 * 128 + 1024) * 4 * 1024))
  }
  for_each_mpi check
}

@test "a collective file write moves on while MPI_Waitall waits for the DPU" {
  check() {
    mpi_cases '-N2 --dpu-offload' 2 file_write_beside
    assert_exchanged 1 2 128
  }
  for_each_mpi check
}

@test "a blocking alltoallv between two halves of one array is not taken for in-place" {
  need_pmix
  # MPICH refuses equal pointers.
  MPI=openmpi PMI=--mpi=pmix mpi_cases '-N2 --dpu-offload=blocking=on' 3 one_array
  assert_offloaded "$(last_job)" 2 $((2 * 2 * 128 * 1024))
}

@test "threads post and complete at once, and forked children do no harm" {
  check() {
    mpi_cases '-N2 --dpu-offload=when=always' 2 threads forks
    assert_offloaded "$(last_job)" 164 $(((80 * 128 + 2 * 1024) * 4 * 1024))
  }
  for_each_mpi check
}

@test "remapped, read-only, scattered and padded buffers, MPI_BOTTOM and large-count calls" {
  check() {
    mpi_cases '-N2 --dpu-offload=report,when=always' 3 remapped unmapped_gaps sparse bottom padded_pairs \
      large_count_calls
    assert_output 'MPI_Iallgatherv +DPU +6 .*, 6 packed or staged$'
    assert_output 'MPI_Ialltoall +DPU +15 +[0-9.]+ MiB$'
    assert_operations 30 $((6 * 9 * 256))
  }
  for_each_mpi check
}

@test "a buffer of more than 2 GiB" {
  MPI=openmpi PMI=--mpi=pmix mpi_cases '-N2 --dpu-offload' 2 huge
  assert_offloaded "$(last_job)" 2 $((2 * 2049 << 20))
}

@test "a packed buffer of more than 2 GiB" {
  [[ ${DPUO_LONG:-} ]] || skip "takes 6 GiB of memory; set DPUO_LONG=1"
  check() {
    DEADLINE=300 mpi_cases '-N2 --dpu-offload' 2 huge_packed
    assert_offloaded "$(last_job)" 2 $((2 * (2048 * 1024 + 4) << 10))
  }
  for_each_mpi check
}

@test "sums that round are within the bound, and the same bits on every rank and run" {
  need_pmix
  check() {
    mpi_cases '-N3 --dpu-offload=when=always' 5 rounding rounding
    assert_operations 10 $((10 * 512))
    grep '^digest' <<<"$output" >>"$BATS_TEST_TMPDIR/digests"
  }
  for_each_mpi check
  assert_equal "$(sort "$BATS_TEST_TMPDIR/digests" | uniq -c | awk '{ print $1 }')" 20
}

@test "the report counts what stays on the host, with the reason" {
  check() {
    mpi_cases '-N2 --dpu-offload=report' 4 exchange small_exchange blocking_exchange \
      not_for_the_dpu bad_arguments
    assert_output '^dpu-offload: +MPI_Ialltoall +DPU +4 +32(\.0)? MiB$'
    assert_output 'MPI_Ialltoall +host +4 +smaller than min-size$'
    assert_output 'MPI_Ialltoall +host +4 +communicator of one rank$'
    assert_output 'MPI_Alltoall +host +4 +blocking, and blocking=off$'
    assert_output 'MPI_Ibcast +host +4 +inter-communicator$'
    assert_output 'MPI_Ibcast +host +12 +invalid argument$'
    assert_output 'MPI_Iallreduce +host +4 +user-defined or unsupported operation$'
    assert_output 'MPI_Iallreduce +host +8 +unsupported datatype for this operation$'
    assert_exchanged 1 4 1024
  }
  for_each_mpi check
}

@test "device buffers are staged, below min-size and above, and the CPU never touches them" {
  check() {
    mpi_cases "-N2 --dpu-offload=report --export=ALL,CUDA_STAND_IN=$PREFIX/tests/bin/libcuda.so.1" 3 \
      device_allgather device_strided device_in_place device_alltoallv
    assert_output 'MPI_Iallgather +DPU +3 .*, 3 packed or staged$'
    assert_output 'MPI_Iallgather +host +3 +smaller than min-size$'
    assert_operations 12 $((12 * 128))
  }
  for_each_mpi check
}
