#!/usr/bin/env bats
# Slurm's prolog flags and process trackers.
# transports: agent ssh

load helpers

export DEFAULT_FENCE=1

# check_allocation [WAIT...]: daemons are on every node before any step, and stay the same until the
# job ends. Without DeferBatch, Slurm holds the script for its own node's prolog only.
check_allocation() {
  local job daemons
  job=$(submit -N2 --dpu-offload --wrap './gate start && srun --mpi=pmix probe.openmpi && ./gate end')
  reach start
  has_daemons node1-bf 1
  "$@" has_daemons node2-bf 1
  daemons="$(daemon_pids node1-bf) $(daemon_pids node2-bf)"
  release start
  reach end
  assert_equal "$(daemon_pids node1-bf) $(daemon_pids node2-bf)" "$daemons"
  release end
  finish "$job"
  assert_ranks 2
  assert_probed "$job" '' 2 2
}

# The first step starts the launcher, which must outlive that step and its job.
check_launcher_survives() {
  local job launcher
  job=$(submit -N2 --wrap 'srun --dpu-offload --mpi=pmix probe.openmpi && ./gate first &&
    srun --dpu-offload --mpi=pmix probe.openmpi')
  reach first
  launcher=$(launcher_pid node2)
  [[ $launcher ]]
  release first
  finish "$job"
  assert_ranks 2 2
  assert_probed "$job" '' 4 2
  assert_clean
  assert_equal "$(launcher_pid node2)" "$launcher"
  run -0 on node2 grep freezer "/proc/$launcher/cgroup"
  refute_output job_
}

@test "PrologFlags=Alloc starts daemons on every node before any step" {
  cluster_up --slurm-conf PrologFlags=Alloc
  check_allocation wait_until 30
}

@test "with DeferBatch they are all up before the script" {
  cluster_up --slurm-conf PrologFlags=Alloc,DeferBatch
  check_allocation
}

@test "PrologFlags=Alloc starts daemons for a salloc that runs no step, and none for a plain one" {
  cluster_up --slurm-conf PrologFlags=Alloc
  user salloc -N2 ./gate plain &
  reach plain
  has_daemons node1-bf 0
  release plain
  wait $!
  user salloc -N2 --dpu-offload ./gate idle &
  reach idle
  wait_until 10 has_daemons node1-bf 1
  wait_until 10 has_daemons node2-bf 1
  release idle
  wait $!
}

@test "PrologFlags=Contain with proctrack/cgroup" {
  cluster_up --proctrack cgroup --slurm-conf PrologFlags=Contain
  check_allocation wait_until 30
}

@test "proctrack/cgroup spares the launcher" {
  cluster_up --proctrack cgroup
  check_launcher_survives
}

@test "proctrack/linuxproc spares the launcher" {
  cluster_up --proctrack linuxproc
  check_launcher_survives
}
