#!/usr/bin/env bats
# The interposer finds the program's MPI, whatever the language and however it was loaded.
# shellcheck disable=SC2317  # for_each_mpi calls the functions named check

load helpers
load helpers/mpi

setup_file() { cluster_up --nodes 2; }

@test "the preloaded library needs no other, and defines no MPI name" {
  run -0 user readelf --dynamic --version-info "$PREFIX/lib/dpu-offload/libdpu_offload_preload.so"
  refute_output 'NEEDED|GLIBC_'
  run -0 user nm --dynamic --defined-only "$PREFIX/lib/dpu-offload/libdpu_offload_preload.so"
  refute_output ' (P?MPI|p?mpi|ompi)_'
}

@test "what a rank loads asks for no library that the program may bring in another version" {
  [[ ${DPUO_PRESET:-release} != ?san ]] || skip "a sanitizer needs the shared runtimes"
  run -0 user readelf --dynamic "$PREFIX"/lib/{dpu-offload/{openmpi,mpich,standard}.so,libdpu_offload.so.1}
  assert_lines 4 'NEEDED.*libc\.so'
  refute_output 'NEEDED.*lib(stdc|uc[mpst]|crypto|pmix|mpi)'
}

@test "a program with no MPI, or with an unknown one, runs as it did" {
  run user srun -N2 --dpu-offload bash -c 'grep -oE "libucp|libdpu_offload[a-z_]*" /proc/$$/maps | sort -u'
  assert_equal "$output" $'libdpu_offload_preload\nlibdpu_offload_preload'

  run user srun -N2 --dpu-offload=report unknown_mpi_program
  assert_success
  assert_lines 2 '^unknown MPI: first -2 3 1099511627776 5 6 -7 8 9 last$'
  assert_lines 1 'nothing is offloaded: the MPI is not'
  assert_exchanged 0 0 0
}

@test "Fortran offloads through mpif.h, use mpi and use mpi_f08" {
  check() {
    for binding in mpif_h use_mpi use_mpi_f08; do
      run user srun "$PMI" -N2 --dpu-offload=when=always "$binding.$MPI"
      assert_success
      assert_output '^fortran: ok on 2 ranks$'
      assert_operations 84 $((2 * (256 + 256) + 20 * 2 * (256 + 256)))
    done
  }
  for_each_mpi check
}

@test "mpi4py offloads" {
  need_pmix
  run user srun --mpi=pmix -N2 --dpu-offload /usr/bin/python3 "$PREFIX/tests/bin/mpi4py_exchange.py"
  assert_success
  assert_output '^mpi4py: ok on 2 ranks$'
  assert_exchanged 1 2 128
}

@test "an MPI that was opened with RTLD_LOCAL offloads" {
  check() {
    run user srun "$PMI" -N2 --dpu-offload open_local "$PREFIX/tests/bin/exchange.$MPI.so"
    assert_success
    assert_output '^c: ok on 2 ranks$'
    assert_exchanged 1 2 128
  }
  for_each_mpi check
}

@test "a GOT that a tool has made writable stays so" {
  check() {
    run -0 user srun "$PMI" -N2 --dpu-offload open_got "$PREFIX/tests/bin/exchange.$MPI.so"
    assert_lines 2 '^the slot was changed, and is writable$'
    assert_exchanged 1 2 128
  }
  for_each_mpi check
}

@test "a PMPI tool before or after us sees the program's calls, and only those" {
  check() {
    local tool=$PREFIX/tests/bin/profiler.$MPI.so order
    for order in "$tool:\$LD_PRELOAD" "\$LD_PRELOAD:$tool"; do
      run user srun "$PMI" -N2 --dpu-offload bash -c "LD_PRELOAD=$order exec exchange.$MPI"
      assert_success
      assert_output '^c: ok on 2 ranks$'
      assert_lines 2 '^profiler: 1 init, 1 alltoall, 1 wait, 0 other$'
      assert_exchanged 1 2 128
    done
  }
  for_each_mpi check
}

@test "the benchmarks check their data, offloaded" {
  check() {
    run user srun "$PMI" -N2 -n3 --dpu-offload=report,when=always dpu-offload-bench overlap --ops all \
      --sizes 128K --seconds 0 --late 500
    assert_success
    assert_lines 10 '^i[a-z_]+ +128(\.0)? KiB +offload( +[0-9.]+){7}$'
    assert_output '^The data was right on all 3 ranks\.$'
    assert_operations $((10 * 17 * 3)) $((10 * 17 * 128))

    run user srun "$PMI" -N2 --dpu-offload=when=always dpu-offload-bench fft --points 32 --fields 4 --repeats 1
    assert_output 'The result was right\.$'
    assert_exchanged 8 2 128

    run user srun "$PMI" -N2 -n4 --dpu-offload=blocking=on,when=always dpu-offload-bench uneven --calls 3
    assert_output '^allgatherv of 131072 bytes, 4 ranks: .* The data was right\.$'
    assert_operations $((4 * 4)) 128
  }
  for_each_mpi check
}
