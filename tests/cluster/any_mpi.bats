#!/usr/bin/env bats
# Offload under the MPIs that users bring, none of which the build has seen.

load helpers
load helpers/mpi
load helpers/conda

setup_file() {
  need_conda
  cluster_up
}

# A random program of collectives must give the same with the DPUs as without.
# shellcheck disable=SC2154  # with_mpi sets mpi_env
random_program() {
  local srun=(env "${mpi_env[@]}" srun "$PMI" -N2) calls
  rm -f "$SHARE"/{host,dpu}.*
  user "${srun[@]}" "$1" 1 8 host
  run -0 user "${srun[@]}" --dpu-offload=when=always,min-size=4K,blocking=on "$1" 1 8 dpu
  assert_lines 1 .
  assert_output '^[0-9]{2,} calls qualify on 2 ranks$'
  diff <(cat "$SHARE"/host.*) <(cat "$SHARE"/dpu.*)
  calls=$(grep -oE '^[0-9]+' <<<"$output")
  assert_operations "$calls" $((calls * 4))
}

# offloads NAME: the programs, with a check that they did run on that MPI.
offloads() {
  with_mpi "$1"
  run -0 user env "${mpi_env[@]}" ldd "$PREFIX/tests/bin/mpi_cases.$MPI"
  assert_output "libmpi(ch)?\.so\.[0-9]+ => .*(names\.|conda/)$1/"
  random_program "random_program.$MPI"
  # The data arrives while the ranks make no call.
  run -0 user env "${mpi_env[@]}" srun "$PMI" -N2 --dpu-offload "mpi_cases.$MPI" no_calls
  assert_lines 2 '^rank [01]: arrived$'
}

# mpi4py_offloads NAME [VARIABLE=VALUE...]
mpi4py_offloads() {
  run -0 user env "${mpi_env[@]}" "${@:2}" srun "$PMI" -N2 --dpu-offload "$CONDA/$1/bin/python" \
    "$PREFIX/tests/bin/mpi4py_exchange.py"
  assert_equal "$output" 'mpi4py: ok on 2 ranks'
  assert_used_dpus
}

# abi_is ABI FOLDER LIBRARY [OPTION...]: our tables for ABI agree with the mpi.h in FOLDER.
abi_is() {
  c++ -std=c++20 -w -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX "-DDPUO_ABI_$1" -I"$REPO" -I"$2" "${@:3}" \
    "$REPO/tests/mpi/abi_check.cpp" -Wl,--unresolved-symbols=ignore-in-shared-libs -o "$SHARE/abi_check"
  run -0 "$SHARE/abi_check"
  assert_output '^0 of [0-9]{2,} constants differ$'
}

@test "our tables of the three ABIs agree with each MPI's mpi.h" {
  local name libraries
  for name in mpich mpich3 mvapich; do abi_is MPICH "$CONDA/$name/include"; done
  abi_is MPICH "$(pkg-config --variable=includedir mpich)"
  abi_is STANDARD "$CONDA/mpich/include" -DMPI_ABI
  read -ra libraries < <(pkg-config --libs ompi-c)
  abi_is OPENMPI "$(pkg-config --variable=includedir ompi-c)" -Wl,--no-as-needed "${libraries[@]}"
  abi_is OPENMPI "$CONDA/openmpi/include" -Wl,--no-as-needed,-rpath,"$CONDA/openmpi/lib" \
    "$CONDA/openmpi/lib/libmpi.so"
}

@test "conda-forge's Open MPI, with its own UCX and PMIx, and mpi4py" {
  need_pmix
  offloads openmpi
  mpi4py_offloads openmpi
  # Now the MPI itself runs on its UCX, beside ours.
  mpi4py_offloads openmpi OMPI_MCA_pml=ucx OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any
}

@test "conda-forge's MPICH, with its own UCX, and mpi4py" {
  offloads mpich
  mpi4py_offloads mpich
  # It returns success after an error handler, so a refusal is easy to miss.
  run -0 user env "${mpi_env[@]}" srun "$PMI" -N2 --dpu-offload=when=always mpi_cases.mpich refused_messages
}

@test "Intel MPI, and mpi4py" {
  offloads impi
  mpi4py_offloads impi
}

@test "MVAPICH" {
  offloads mvapich
}

@test "MPICH 3.4" {
  offloads mpich3
}

@test "the standard ABI, as MPICH and as Intel MPI provide it" {
  c++ -std=c++20 -w -DMPI_ABI -I"$REPO" -I"$CONDA/mpich/include" -o "$SHARE/random_program" \
    "$REPO"/tests/mpi/{random_collective,random_program,support}.cpp \
    "$CONDA/mpich/lib/libmpi_abi.so" -Wl,--unresolved-symbols=ignore-in-shared-libs
  for name in mpich impi; do
    with_mpi $name
    random_program ./random_program
  done
}

# Cray's is not public. It is an MPICH 3.4 under another name and another version text.
@test "a stand-in for Cray MPICH" {
  with_mpi mpich3
  cc -shared -Wl,-soname,libmpi_cray.so.12,--whole-archive "$CONDA/mpich3/lib/libmpi.a" \
    -Wl,--no-whole-archive -lm -o "$SHARE/libmpi_cray.so.12"
  LC_ALL=C sed -i 's/MPICH Version:/MPI VERSION  :/' "$SHARE/libmpi_cray.so.12"
  cc -I"$CONDA/mpich3/include" "$REPO/tests/mpi/exchange.c" "$SHARE/libmpi_cray.so.12" \
    -Wl,-rpath,"$SHARE" -o "$SHARE/cray"
  run -0 user srun "$PMI" -N2 --dpu-offload ./cray
  assert_equal "$output" 'c: ok on 2 ranks'
  assert_used_dpus
}

@test "with GCC 9's C++ runtime loaded first" {
  [[ ${DPUO_TREE:-} != debian-unstable ]] || skip "the MPIs here need a newer one themselves"
  # shellcheck disable=SC2317  # for_each_mpi calls it
  check() {
    # hwloc's plugins need a newer one too, and would say so.
    run -0 user srun "$PMI" -N2 --dpu-offload env "LD_LIBRARY_PATH=$CONDA/old-runtimes/lib" \
      HWLOC_PLUGINS_PATH=/nonexistent sh -c "LD_PRELOAD=\$LD_PRELOAD:libstdc++.so.6 exec exchange.$MPI"
    assert_equal "$output" 'c: ok on 2 ranks'
    assert_used_dpus
  }
  for_each_mpi check
}
