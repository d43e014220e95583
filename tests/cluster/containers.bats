#!/usr/bin/env bats
# Ranks in a mount namespace and root file system of their own.

load helpers

setup_file() {
  need_pmix
  cluster_up
  # The "image" is /usr, /etc and the program. It has none of our files, and its own /run.
  # Of the node's preloaded libraries it keeps only a sanitizer's.
  on node1 sed /mpich_shim/d /etc/ld.so.preload >"$SHARE/ld.so.preload"
  script contain <<EOF
mounts=()
for path in \$(grep -F sanitizer_options "$SHARE/ld.so.preload"); do mounts+=(--ro-bind "\$path" "\$path"); done
if [[ \$1 == --with-mounts ]]; then
  shift
  while read -r path; do mounts+=(--ro-bind "\$path" "\$path"); done < <(dpu-offload container-mounts)
fi
exec bwrap --unshare-user --tmpfs / --ro-bind /usr /usr --ro-bind /etc /etc \\
  --ro-bind "$SHARE/ld.so.preload" /etc/ld.so.preload --tmpfs /etc/dpu-offload \\
  --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64 \\
  --bind /proc /proc --dev-bind /dev /dev --ro-bind /sys /sys \\
  --bind /tmp /tmp --bind /var/spool /var/spool \\
  --ro-bind "$PREFIX/tests/bin/probe.openmpi" /app/probe "\${mounts[@]}" --chdir / "\$@"
EOF
}

@test "with the printed mounts, a rank in a container offloads" {
  run -0 user srun -N2 --mpi=pmix --dpu-offload ./contain --with-mounts /app/probe
  assert_ranks 2
  assert_probed "$(last_job)" '' 2 2
}

@test "so does a job that did not ask, whose rank starts the daemons" {
  for node in node1 node2; do edit $node /etc/slurm/plugstack.conf 's/$/ default=on/'; done
  run -0 user srun -N2 --mpi=pmix ./contain --with-mounts /app/probe
  assert_ranks 2
  assert_probed "$(last_job)" '' 2 2
}

@test "without them it runs on the host, and the loader names the missing library" {
  run -0 user srun -N2 --mpi=pmix --dpu-offload ./contain /app/probe
  assert_ranks 2
  assert_output 'libdpu_offload_preload\.so.*cannot be preloaded'
  assert_offloaded "$(last_job)" 0 0
}

@test "where the container replaces LD_PRELOAD, its last command can put ours back" {
  run -0 user srun -N2 --mpi=pmix --dpu-offload ./contain --with-mounts \
    env LD_PRELOAD=libm.so.6 /app/probe
  assert_offloaded "$(last_job)" 0 0
  run -0 user srun -N2 --mpi=pmix --dpu-offload ./contain --with-mounts \
    env LD_PRELOAD=libm.so.6 sh -c 'LD_PRELOAD=$LD_PRELOAD:$0 exec "$@"' \
    "$PREFIX/lib/dpu-offload/libdpu_offload_preload.so" /app/probe
  assert_ranks 2
  assert_probed "$(last_job)" '' 2 2
}
