#!/usr/bin/env bats
# What ranks and daemons open and register on RDMA.

load ../cluster/helpers
load ../cluster/helpers/mpi

export DEADLINE=400

setup_file() {
  cluster_up --fabric verbs --nodes 2 --slurm-conf PrologFlags=Alloc --site 'ucx.NET_DEVICES = "all"' \
    --agent 'ucx.NET_DEVICES = "all"'
}

# listeners NODE PROGRAM: without the one that a rank inherits from Slurm.
listeners() {
  on "$1" ss --no-header --listening --tcp --processes | grep -v slurmstepd | grep -c "\"${2:0:15}\"" || true
}

# queue_pairs NODE: those that have a connection.
queue_pairs() { on "$1" rdma resource show qp link rxe0/1 type RC | wc -l; }

# spied 'VARIABLE=VALUE...' CASE...
spied() {
  # shellcheck disable=SC2086
  run -0 user env $1 "LD_PRELOAD=$PREFIX/tests/lib/verbs_spy.so" srun -N2 --mpi=pmix \
    --dpu-offload=when=always,report mpi_cases.openmpi "${@:2}"
  assert_lines $(($# - 1)) ': ok on 2 ranks$'
}

@test "with every device allowed, nothing listens for UCX on TCP, and a rank takes one queue pair of its DPU" {
  local job
  job=$(submit -N2 --dpu-offload=procs=1 --wrap \
    'env -u UCX_NET_DEVICES srun -n4 --overcommit --mpi=pmix api-probe late counted')
  reach counted
  assert_equal "$(listeners node1 api-probe)" 0
  assert_equal "$(listeners node2-bf dpu-offload-daemon)" 1 # the one that asks for the job's secret
  assert_equal "$(queue_pairs node2)" $((2 * 2)) # a rank's second leads to itself
  # Rank 0 has posted, so the daemons may have connected.
  (($(queue_pairs node2-bf) <= 2 + 1))
  release counted
  finish "$job"
  assert_api_ranks 4 1
}

@test "a crowded node: all ends choose alike, whatever NUM_EPS one of them has" {
  edit node1-bf /etc/dpu-offload/agent.toml '1a ucx.NUM_EPS = "300"'
  sandbox service node1-bf restart agent
  run -0 user srun -N2 -n18 --overcommit --distribution=plane=17 --mpi=pmix --dpu-offload api-probe small
  assert_api_ranks 18
  refute_output 'UCX +(WARN|ERROR)'
}

@test "the cache serves under a UCX of the program's own, and the report tells when there is none" {
  local own=$SHARE/own-ucx
  # shellcheck disable=SC2016  # the node's shell expands it
  on login sh -ec 'mkdir "$0"; cp -a /usr/lib/*/libuc[mpst].so* /usr/lib/*/ucx "$0"' "$own"
  spied "LD_LIBRARY_PATH=$own" count_registrations remapped no_cuda_module_of_ours
  assert_lines 2 '^0 registrations in 10 exchanges$'
  refute_output 'no registration cache'

  spied 'UCX_MEM_EVENTS=n' count_registrations remapped
  assert_lines 2 '^20 registrations in 10 exchanges$'
  assert_output '2 ranks have no registration cache'
}

@test "no stale page moves once MPI_Finalize has ended Open MPI's hooks" {
  run -0 user srun -N2 --mpi=pmix --dpu-offload=mpi=off outlives_mpi.openmpi
  assert_lines 2 '^3 of 3 right, with a cache$'
}

@test "doctor tells of a missing cache" {
  edit node1 /etc/dpu-offload/site.toml '1a ucx.RCACHE_ENABLE = "n"'
  run -0 on node1 dpu-offload doctor --timeout 200
  assert_output 'warning +transfer .* over RC, .*no registration cache$'
}

@test "GPUDirect is used only where a probe has moved the right bytes" {
  local driver=CUDA_STAND_IN=$PREFIX/tests/bin/libcuda.so.1
  spied "$driver PEER_MEMORY=works" device_after_copies device_in_place
  refute_output 'went through a thread'
  for adapter in PEER_MEMORY=astray ''; do
    spied "$driver $adapter" device_in_place
    assert_output '[1-9][0-9]* bytes went through a thread'
    refute_output 'UCX +(WARN|ERROR)'
  done
}
