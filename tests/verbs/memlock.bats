#!/usr/bin/env bats
# Ranks that are short of locked memory. Each job is new, so that its pools have yet to grow.

load ../cluster/helpers
load ../cluster/helpers/mpi

export DEADLINE=200

setup_file() { cluster_up --fabric verbs --nodes 2; }

# A pool that cannot grow complains without end, and `head` then ends the job.
run_short_of_memlock() {
  run -0 user bash -o pipefail -c 'srun "$@" 2>&1 | head -n 100' - \
    -N2 --mpi=pmix --dpu-offload=when=always,report mpi_cases.openmpi "$1"
  assert_output "^$1: ok on 2 ranks$"
  assert_output 'memory path: direct$'
  assert_output '[1-9][0-9]* bytes went through a thread'
  refute_output 'UCX +(WARN|ERROR)'
}

@test "under a limit that falls after MPI_Init, the thread serves and nothing more is pinned" {
  run_short_of_memlock memlock_is_left_to_pools
}

@test "pending operations pin their buffers up to half of the limit" {
  run_short_of_memlock half_of_memlock_stays_free
}

@test "8 MiB are enough to attach, and with less a rank says so" {
  run -0 user srun -N2 --mpi=pmix --dpu-offload prlimit --memlock=$((8 << 20)) api-probe all
  assert_api_ranks 2
  run ! user srun -N2 --mpi=pmix --dpu-offload prlimit --memlock=$((6 << 20)) api-probe all
  assert_output 'RDMA needs 8 MiB of locked memory, .* is 6144 KiB'
}
