#!/usr/bin/env bats
# The build with the oldest compiler, glibc and libraries that the install page names.

load ../cluster/helpers
load ../cluster/helpers/conda

setup_file() {
  need_conda
  "$REPO/contrib/build-oldest" >&2
  cluster_up --prefix "$REPO/build/oldest"
  cp "$REPO/build/release/tests/bin/probe.openmpi" "$SHARE"
}

@test "it runs the main job on UCX 1.12" {
  run -0 user srun -N2 --mpi=pmix --dpu-offload ./probe.openmpi
  assert_ranks 2
  assert_probed "$(last_job)" '' 2 2
  run on node1 dpu-offload doctor
  assert_output 'transfer .*UCX 1\.12'
}

@test "no part needs more than glibc 2.28" {
  needed=$(find "$REPO"/build/oldest/{bin,lib} -type f \( -name '*.so*' -o -executable \) \
    -exec readelf --version-info --wide {} + | grep -oP 'Name: GLIBC_\K[0-9.]+')
  assert_equal "$(printf '%s\n' "$needed" 2.28 | sort -V | tail -n 1)" 2.28
}
