#!/usr/bin/env bats
# Under default=on, programs print the same and end the same as with --dpu-offload=off.
# shellcheck disable=SC2317  # for_each_mpi calls the functions named check

load helpers
load helpers/mpi
load helpers/conda

sources=$REPO/tests/mpi/bystanders

setup_file() {
  need_conda
  cluster_up --plugin-args default=on --site 'defaults.p2p = true'
}

# build NAME SOURCE COMPILER...
build() { "${@:3}" -w -o "$SHARE/$1" "$sources/$2".c* -ldl; }

# same STATUS REGEX SRUN_ARG...: both ways give that status and equal output, which has such a line.
same() {
  local expected
  run "-$1" user env "${mpi_env[@]}" srun --label --dpu-offload=off "${@:3}"
  assert_output "$2"
  expected=$(by_rank)
  run "-$1" user env "${mpi_env[@]}" srun --label "${@:3}"
  assert_equal "$(by_rank)" "$expected"
}

# srun's own lines name the job.
by_rank() { grep -v '^srun: ' <<<"$output" | sort --stable --key=1,1; }

# same_with_offload REGEX ARG...: on two nodes, and the DPUs did take part.
same_with_offload() {
  same 0 "$1" "$PMI" -N2 "${@:2}"
  assert_used_dpus
}

@test "a default job has the interposer, so these tests compare something" {
  run -0 user srun cat /proc/self/maps
  assert_output libdpu_offload_preload
  run -0 user srun --dpu-offload=off cat /proc/self/maps
  refute_output dpu_offload
}

@test "programs without MPI, however they are linked" {
  build dynamic serial cc
  build fixed serial cc -no-pie -Wl,-z,now
  build static serial cc -static
  build gprof serial cc -pg
  for program in dynamic fixed static gprof; do same 3 'serial$' "./$program"; done
  same 3 'symbols:$' env LD_BIND_NOW=1 ./dynamic
}

@test "shells and interpreters, and a death by a signal" {
  same 7 'trap' bash -c 'trap "echo trap; exit 7" USR1; ulimit -a | cat; kill -USR1 $$'
  same 139 'falls$' sh -c 'echo falls; ulimit -c 0; kill -SEGV $$'
  same 0 ' False$' /usr/bin/python3 -c 'import ctypes, ssl; print(hasattr(ctypes.CDLL(None), "MPI_Init"))'
}

@test "under the sanitizers, with the user's own options too" {
  build asan serial cc -fsanitize=address,undefined
  build asan-options serial cc -fsanitize=address -DOWN_ASAN_OPTIONS
  build asan-static serial cc -fsanitize=address -static-libasan
  for program in asan asan-options asan-static; do same 3 'serial$' "./$program"; done
  same 3 'serial$' env ASAN_OPTIONS=detect_leaks=0 ./asan
  # The path that the manual gave for containers.
  same 3 'serial$' env "LD_PRELOAD=$PREFIX/lib/dpu-offload/libdpu_offload_preload.so" ./asan
}

@test "on glibc 2.17, on musl, and with 32 bits" {
  build old serial cc_for_glibc_2_17
  same 3 'serial$' ./old
  echo 'int main(void) { return puts(gnu_get_libc_version()) < 0; }' |
    cc_for_glibc_2_17 -include stdio.h -include gnu/libc-version.h -x c - -o "$SHARE/without-libdl"
  same 0 ' 2\.17$' env LD_BIND_NOW=1 ./without-libdl
  build musl serial musl-gcc
  same 3 'serial$' ./musl
  same 3 'serial$' env "LD_PRELOAD=$PREFIX/lib/dpu-offload/libdpu_offload_preload.so" ./musl
  same 0 'GNU C Library' /lib32/libc.so.6
  refute_output ERROR
}

@test "an MPI program's signals, threads, limits, symbols and libraries" {
  # Else MPICH's own UCX starts a thread before main, which may or may not have ended by then.
  mpi_env=(UCX_VFS_ENABLE=n)
  check() {
    build "process.$MPI" process "mpicc.$MPI"
    same_with_offload 'exchanged$' "./process.$MPI"
  }
  for_each_mpi check
}

@test "the same where the program brings another UCX, or has none" {
  need_pmix
  for name in openmpi mpich3; do
    with_mpi $name
    build "process.$MPI" process "mpicc.$MPI"
    same_with_offload 'exchanged$' "./process.$MPI"
  done
  assert_output 'libraries:$'
}

@test "an MPI program's error handlers" {
  check() {
    build handlers handlers "mpicc.$MPI"
    # MPICH 5 returns success after a program's own handler.
    same_with_offload 'own: classes ([1-9][0-9]* and [1-9][0-9]*|0 and 0), [12] calls$' ./handlers
    build throwing throwing "mpicxx.$MPI"
    same_with_offload 'waitall: thrown$' ./throwing
  }
  for_each_mpi check
}

@test "Open MPI's memory hooks, on libfabric" {
  need_pmix
  build memory_hooks memory_hooks mpicc.openmpi
  local fabric=(OMPI_MCA_pml=cm OMPI_MCA_mtl=ofi 'OMPI_MCA_mtl_ofi_provider_include=tcp;ofi_rxm'
    FI_TCP_IFACE=eth0 UCX_NET_DEVICES=eth0)
  PMI=--mpi=pmix same_with_offload 'munmap: 1$' env "${fabric[@]}" ./memory_hooks
}

@test "an MPI program under AddressSanitizer, and one built for gprof" {
  check() {
    build asan mixed_handle "mpicc.$MPI" -fsanitize=address
    same_with_offload 'exchanged$' env ASAN_OPTIONS=detect_leaks=0 ./asan
    build gprof mixed_handle "mpicc.$MPI" -pg -no-pie -fno-pie
    same_with_offload 'exchanged$' ./gprof
    rm "$SHARE/gmon.out"
    run -0 user srun "$PMI" --dpu-offload ./gprof
    test -s "$SHARE/gmon.out"
  }
  for_each_mpi check
}

# This MPI leaks nothing and has no threads, so any report would be about us.
@test "an MPI program that the leak and thread checkers find clean stays so" {
  with_mpi mpich3
  for sanitizer in address thread; do
    build checked mixed_handle mpicc.mpich -fsanitize=$sanitizer
    same_with_offload 'exchanged$' setarch --addr-no-randomize ./checked
  done
}

library() { if [[ $MPI == openmpi ]]; then echo libmpi.so.40; else echo libmpich.so.12; fi; }

@test "calls through the MPI library's own handle, alone or mixed with others" {
  check() {
    build by_handle by_handle "mpicc.$MPI" -Wl,--as-needed
    refute grep -q "$(library)" <(readelf --dynamic "$SHARE/by_handle")
    same_with_offload 'exchanged$' ./by_handle "$(library)"
    build mixed_handle mixed_handle "mpicc.$MPI" -Wl,-z,now -fno-plt
    same_with_offload 'exchanged$' ./mixed_handle
  }
  for_each_mpi check
}

@test "a module that starts MPI in its constructor" {
  check() {
    build module.so constructor "mpicc.$MPI" -shared -fPIC
    same_with_offload 'exchanged$' open_local ./module.so
  }
  for_each_mpi check
}

@test "Fortran, and the newest mpi4py with a library that it loads later" {
  need_pmix
  check() { same_with_offload 'fortran: ok' "use_mpi_f08.$MPI"; }
  for_each_mpi check
  with_mpi openmpi
  mpi_env[0]=LD_LIBRARY_PATH= # as without `conda activate`
  same_with_offload 'OpenSSL 3' "$CONDA/openmpi/bin/python" -c \
    "exec(open('$PREFIX/tests/bin/mpi4py_exchange.py').read()); import ssl; print(ssl.OPENSSL_VERSION)"
}

# told REGEX SRUN_ARG...: a default job hears nothing; one that asks hears that reason, once.
told() {
  same 0 'exchanged$|ok on 2 ranks$|unknown MPI' -N2 "${@:2}"
  run -0 user srun -N2 --dpu-offload "${@:2}"
  assert_lines 1 'dpu-offload: '
  assert_output "^dpu-offload: nothing is offloaded: .*$1"
}

@test "where nothing can be offloaded, only a user who asked is told why" {
  told 'not named libmpi' unknown_mpi_program
  told 'DPU_OFFLOAD_LIBUCP=.*/missing' --mpi=pmi2 env DPU_OFFLOAD_LIBUCP=/missing exchange.mpich
  build sessions sessions mpicc.mpich
  told 'MPI sessions' --mpi=pmi2 ./sessions

  local mpich=$CONDA/mpich3 exchange=$REPO/tests/mpi/exchange.c
  cc -I"$mpich/include" "$exchange" "$mpich/lib/libmpi.a" -lm -o "$SHARE/static"
  told 'linked into the program' --mpi=pmi2 ./static
  cc -I"$mpich/include" "$exchange" -L"$mpich/lib" -lmpi -Wl,-rpath,"$mpich/lib" -o "$SHARE/shared"
  told 'ulimit -f' --mpi=pmi2 sh -c 'ulimit -f 100; exec ./shared'
  cc_for_glibc_2_17 -I"$mpich/include" "$exchange" -L"$mpich/lib" -lmpi -Wl,-rpath,"$mpich/lib" \
    -Wl,--allow-shlib-undefined -Wl,--no-as-needed -ldl -o "$SHARE/old"
  told 'GLIBC_2\.[0-9]+. not found' --mpi=pmi2 ./old
  cc -shared -Wl,-soname,libmpi.so.99,--whole-archive "$mpich/lib/libmpi.a" -Wl,--no-whole-archive \
    -lm -o "$SHARE/libmpi.so.99"
  cc -I"$mpich/include" "$exchange" "$SHARE/libmpi.so.99" -Wl,-rpath,"$SHARE" -o "$SHARE/future"
  told 'libmpi\.so\.99 \(MPICH Version:.3\.4' --mpi=pmi2 ./future
}
