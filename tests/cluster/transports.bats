#!/usr/bin/env bats
# Which of UCX's transports and interfaces a job opens, where there is no RDMA.

load helpers
load helpers/mpi

setup_file() {
  need_pmix
  cluster_up --slurm-conf PrologFlags=Alloc
  allow_ssh root root node1 node2
}

# Leaves the choice to the job.
name_no_device() {
  local node
  for node in node{1,2}; do edit "$node" /etc/dpu-offload/site.toml /NET_DEVICES/d; done
  for node in node{1,2}-bf; do
    edit "$node" /etc/dpu-offload/agent.toml /NET_DEVICES/d
    sandbox service "$node" restart agent
  done
}

# A job's own ranks, which have no MPI's UCX to set anything for.
probe_with() { user env -u UCX_NET_DEVICES "$@" srun -N2 --mpi=pmix --dpu-offload api-probe all; }

@test "TCP is refused until the site or the job names it" {
  name_no_device
  run probe_with
  assert_failure
  assert_output 'node1-bf.*no RDMA between them.* Set TLS = "tcp" under \[ucx\] in site.toml.*write to its memory'
  run -0 user env -u UCX_NET_DEVICES srun -N2 --mpi=pmix --dpu-offload=mode=prefer probe.openmpi
  assert_ranks 2
  assert_lines 1 'warning: .*TCP is used only on request'

  for setting in UCX_TLS=tcp,sm,self UCX_NET_DEVICES=eth0 DPU_OFFLOAD_UCX_TLS=tcp,sm; do
    run -0 probe_with "$setting"
    assert_api_ranks 2
  done
  edit node1 /etc/dpu-offload/site.toml '1a ucx.TLS = "tcp,sm"'
  edit node2 /etc/dpu-offload/site.toml '1a ucx.TLS = "tcp,sm"'
  run -0 probe_with
  assert_api_ranks 2
}

@test "a job's limits hold beside the site's, and its other UCX variables do no harm" {
  run probe_with UCX_TLS=rc,sm,self
  assert_failure
  assert_output 'no UCX transport is allowed at both ends .*UCX_TLS is "rc,sm,self"'
  run probe_with UCX_NET_DEVICES=lo
  assert_failure
  assert_output 'UCX_NET_DEVICES is "lo".*TCP would use eth0'
  run -0 probe_with UCX_TLS=tcp
  assert_lines 2 'ok, .* by the thread path$'
  run -0 probe_with UCX_KEEPALIVE_INTERVAL=0 UCX_NUM_EPS=300 UCX_RNDV_THRESH=1 UCX_PROTO_ENABLE=maybe UCX_UNIFIED_MODE=y
  assert_api_ranks 2
  refute_output 'UCX +(WARN|ERROR)'
}

@test "TCP keeps to the fabric, though every DPU has the same address on another interface" {
  local dpu job
  name_no_device
  for dpu in node{1,2}-bf; do
    on "$dpu" sh -ec 'ip link add tmfifo_net0 type veth peer name tmfifo_peer
      ip address add 192.168.100.2/24 dev tmfifo_net0; ip link set tmfifo_net0 up; ip link set tmfifo_peer up'
    undo_later "$dpu" ip link delete tmfifo_net0
  done
  job=$(submit -N2 --dpu-offload --wrap \
    'env -u UCX_NET_DEVICES DPU_OFFLOAD_UCX_TLS=tcp,sm srun --mpi=pmix api-probe loop fabric')
  reach fabric
  for node in node1 node1-bf; do
    run -0 on "$node" ss --no-header --listening --tcp --numeric --processes
    # A rank inherits a socket of Slurm's.
    output=$(grep -v slurmstepd <<<"$output" | awk '/api-probe|dpu-offload-dae/ { sub(/:[0-9]+$/, "", $4); print $4 }' | sort -u)
    assert_equal "$output" "$(on "$node" getent hosts "$node" | cut -d ' ' -f 1)"
  done
  on login scancel "$job"
  finish "$job" CANCELLED
}

@test "64 ranks on a node" {
  DEADLINE=300 run -0 user srun -N2 -n65 --overcommit --distribution=plane=64 --mpi=pmix --dpu-offload \
    api-probe small
  assert_api_ranks 65
  assert_lines 64 ' on node1-bf: ok'
}

@test "a program that may only be executed gets the next memory path" {
  on login install -m 711 "$PREFIX/tests/bin/api-probe" "$SHARE/unreadable"
  run -0 user env "LD_LIBRARY_PATH=$PREFIX/lib" srun -N2 --mpi=pmix --dpu-offload ./unreadable all
  assert_lines 2 'ok, .* by the thread path$'
}

@test "doctor tries two hosts' DPUs with each other" {
  local address
  run -0 on login dpu-offload doctor node1,node2
  assert_output '^  ok +peer +with the DPU of node2: [0-9.]+ [KMG]iB/s each way over TCP$'
  assert_output '^  ok +peer +with the DPU of node1: '

  address=$(on login getent hosts node2-bf | cut -d ' ' -f 1)
  on node1-bf ip route add unreachable "$address"
  undo_later node1-bf ip route delete unreachable "$address"
  run -1 on login dpu-offload doctor node1,node2
  assert_lines 2 '^  (ok|warning) +transfer '
  assert_output '^  FAILED +peer +with the DPU of node2: .*node2-bf'
}
