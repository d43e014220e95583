# shellcheck shell=bash
# The MPIs and old runtimes that contrib/install-mpis brings.

CONDA=${DPUO_CACHE:-/var/cache/dpu-offload}/conda

# For setup_file. Skips the file on a machine that neither has them nor can get them.
need_conda() {
  [[ $(uname -m) == x86_64 ]] || skip "conda-forge has these MPIs for x86-64 only"
  "$REPO/contrib/install-mpis" && return
  ! command -v micromamba >/dev/null || return 1
  skip "needs micromamba, or a run of contrib/install-mpis outside this tree"
}

# with_mpi NAME: makes NAME the MPI of the programs that were built for Debian's of the same ABI.
# Sets MPI and PMI as for_each_mpi does, and `mpi_env` to the variables that a user would set.
# shellcheck disable=SC2034
with_mpi() {
  local root=$CONDA/$1 names=$SHARE/names.$1
  MPI=mpich PMI=--mpi=pmi2
  [[ $1 != openmpi ]] || MPI=openmpi PMI=--mpi=pmix
  mkdir -p "$names"
  ln -sf "$root/lib/libmpi.so" "$names/libmpich.so.12"
  mpi_env=("LD_LIBRARY_PATH=$names:$root/lib" UCX_NET_DEVICES=eth0 FI_PROVIDER=tcp FI_TCP_IFACE=eth0)
  [[ $1 != impi ]] || mpi_env+=("I_MPI_ROOT=$root" "FI_PROVIDER_PATH=$root/lib")
  # Over UCX 1.22's TCP, these two often hang in random_program with nothing of ours loaded.
  [[ $1 != mpich && $1 != mvapich ]] || mpi_env+=(MPIR_CVAR_CH4_NETMOD=ofi)
}

# cc_for_glibc_2_17 ARG...: builds a program that runs on that release's loader and libraries.
cc_for_glibc_2_17() {
  local root=$CONDA/old-runtimes/x86_64-conda-linux-gnu/sysroot
  cc --sysroot="$root" -B"$root/usr/lib64" -L"$root/usr/lib64" -L"$root/lib64" "$@" \
    "-Wl,--disable-new-dtags,-rpath,$root/lib64,--dynamic-linker,$root/lib64/ld-linux-x86-64.so.2"
}

# assert_used_dpus: the last job's daemons did something.
assert_used_dpus() {
  (($(job_counter "$(last_job)" operations) > 0)) || fail "nothing was offloaded"
}
