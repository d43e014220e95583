#!/usr/bin/env bats
# mpirun over ssh, with daemons that were started by hand. Slurm takes no part.
# shellcheck disable=SC2317  # for_each_mpi calls the functions named check

load helpers
load helpers/conda
load helpers/mpi

setup_file() {
  local node
  DEFAULT_FENCE=1 cluster_up --bare
  allow_ssh alice alice node1 node2
  for node in node1 node2; do echo "$node,$node-bf:$node-bf:7001:7101"; done >"$SHARE/v1.cfg"
  user dpu-offload key new key
}

setup() {
  local dpu
  for dpu in node1-bf node2-bf; do
    on $dpu install -m 600 /dev/stdin /tmp/key <"$SHARE/key"
    on $dpu install /dev/stdin /tmp/v1.cfg <"$SHARE/v1.cfg"
    on $dpu env DPU_OFFLOAD_KEY_FILE=/tmp/key UCX_NET_DEVICES=eth0 dpu-offload-daemon /tmp/v1.cfg \
      &>"$BATS_TEST_TMPDIR/$dpu" &
    wait_until 20 grep -q 'is ready at' "$BATS_TEST_TMPDIR/$dpu"
  done
}

teardown() {
  local dpu
  for dpu in node1-bf node2-bf; do
    signal TERM $dpu dpu-offload-daemon
    wait_until 10 has_daemons $dpu 0
  done
  cluster_teardown
}

@test "both mpiruns offload, one job after the other" {
  local variables=(OFFLOAD_CONFIG_FILE_PATH="$SHARE/v1.cfg" DPU_OFFLOAD_KEY_FILE="$SHARE/key" UCX_NET_DEVICES=eth0)
  check() {
    local launch=(mpirun.mpich -launcher ssh -iface eth0 -hosts 'node1:2,node2:2')
    [[ $MPI == mpich ]] || launch=(mpirun.openmpi --host 'node1:2,node2:2'
      -x OFFLOAD_CONFIG_FILE_PATH -x DPU_OFFLOAD_KEY_FILE -x UCX_NET_DEVICES)
    run user env "${variables[@]}" "${launch[@]}" -n 4 \
      "$PREFIX/bin/dpu-offload" run --options report -- "$PREFIX/tests/bin/mpi_cases.$MPI" exchange
    assert_success
    assert_output '^exchange: ok on 4 ranks$'
    assert_output 'the daemons completed 4 operations, read 12582912 bytes and wrote 12582912 bytes$'
  }
  for_each_mpi check
  assert_equal "$(last_job)" ''
}

@test "Open MPI's coll/ucc offloads through the stock UCC" {
  need_conda
  run -0 user env OFFLOAD_CONFIG_FILE_PATH="$SHARE/v1.cfg" DPU_OFFLOAD_KEY_FILE="$SHARE/key" \
    "$CONDA/openmpi/bin/mpirun" --host node1,node2 --mca coll_ucc_enable 1 --mca coll_ucc_priority 100 \
    -x OFFLOAD_CONFIG_FILE_PATH -x DPU_OFFLOAD_KEY_FILE -x UCX_NET_DEVICES=eth0 -x UCC_TLS=ucp \
    -x LD_LIBRARY_PATH="$CONDA/openmpi/lib" \
    "$PREFIX/bin/dpu-offload" run --options mpi=off,ucc=on,report -- "$PREFIX/tests/bin/probe.openmpi" rounds=3
  assert_ranks 2
  assert_output '^dpu-offload: +alltoall +DPU +6$'
  assert_output 'the daemons completed 6 operations'
}
