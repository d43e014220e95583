#!/usr/bin/env bats
# The site's side of choosing the route: its profile, and the messages of jobs that never asked.

load helpers

setup_file() {
  need_pmix
  cluster_up --nodes 2 --plugin-args default=on
}

# set_default LINE: in [defaults], on both hosts, until the test ends.
set_default() {
  local node
  for node in node1 node2; do edit $node /etc/dpu-offload/site.toml "/^version/a defaults.$1"; done
}

@test "the profile that site-check writes reaches the ranks, from the next step on" {
  run -0 user srun -N2 --dpu-offload own_profile
  assert_lines 2 '^no profile$'

  run -0 user dpu-offload-site-check --quick --write-profile measured.toml
  cores=$(lscpu --parse=socket,core | grep -v '^#' | sort -u | wc -l)
  assert_output "^Wrote measured.toml, from $((2 * (cores < 8 ? cores : 8))) ranks"
  assert_some_offloaded "$(last_job)"
  set_default "profile = \"$SHARE/measured.toml\""
  for option in --dpu-offload --export=ALL; do
    run -0 user srun -N2 $option own_profile
    assert_lines $((2 * 22)) '^[a-z_]+ (65536|1048576):( [1-9][0-9]{3,}){4}$'
    assert_lines 4 '^send '
    assert_lines 4 '^reduce_scatter_block '
  done

  install -m 644 "$REPO/config/samples/profile.toml" "$SHARE/sample.toml"
  run -0 user salloc -N1 --dpu-offload sh -c 'srun own_profile | wc -l && mv sample.toml measured.toml && srun own_profile'
  assert_output '^22$'
  assert_lines 1 '^send '
  assert_output '^send 65536: 20000 60000 40000 62000$'
}

@test "a measurement that fails leaves the old profile" {
  user sh -c 'echo old >kept.toml'
  sandbox service node2-bf stop agent
  run -1 user dpu-offload-site-check --write-profile kept.toml --quick
  sandbox service node2-bf start agent
  assert_output 'dpu-offload: node2: .*node2-bf'
  assert_output 'a measurement failed; kept.toml is unchanged$'
  assert_equal "$(cat "$SHARE"/kept.toml*)" old
  run -1 user dpu-offload-site-check --write-profile --quick
  assert_output 'takes the name of a file$'
  run -1 user dpu-offload-site-check --write-profile /no/such/folder/p.toml
  assert_output 'cannot write /no/such/folder/p.toml$'
}

@test "a missing or broken profile is named, fails jobs that ask, and harms no other" {
  set_default "profile = \"$SHARE/bad.toml\""
  for cause in 'bad\.toml: no such file' 'bad\.toml:2: \[\[times\]\] needs the key kind'; do
    run -1 on node1 dpu-offload config check /etc/dpu-offload/site.toml
    assert_output "profile is unusable: .*$cause"
    run -1 on node1 dpu-offload doctor --brief
    assert_output "profile is unusable: .*$cause"
    run user srun -w node1 --dpu-offload true
    assert_failure
    assert_output "dpu-offload: node1: .*$cause"
    run -0 user srun -N2 --mpi=pmix probe.openmpi
    assert_ranks 2
    assert_lines 1 "dpu-offload: .*$cause"
    printf '%s\n' 'version = 1' '[[times]]' >"$SHARE/bad.toml"
  done
  install -m 644 "$REPO/config/samples/profile.toml" "$SHARE/bad.toml"
  run -0 on node1 dpu-offload config check /etc/dpu-offload/site.toml
  assert_output 'and a profile with 2 rows$'
  run -0 user srun -w node1 --dpu-offload true
}

# messages_on_dpus [SRUN_OPTION]: how many sends and receives of one checked exchange the daemons saw.
messages_on_dpus() {
  user srun -N2 --mpi=pmix "$@" dpu-offload-bench series --ops exchange --sizes 1M --calls 1 >&2 &&
    job_counter "$(last_job)" operations
}

@test "a job that never asked keeps its messages on the host, unless the site says otherwise" {
  assert_equal "$(messages_on_dpus)" 0
  assert_equal "$(messages_on_dpus --dpu-offload)" 4
  set_default 'p2p = true'
  assert_equal "$(messages_on_dpus)" 4
}

@test "advice to a job that never asked counts its messages" {
  for node in node1 node2; do edit $node /etc/slurm/plugstack.conf 's/default=on/default=advise/'; done
  run -0 user srun -N2 printenv DPU_OFFLOAD_OPTIONS
  assert_lines 2 'advise'
  refute_output p2p
}

@test "a job that never asked outlives its DPU, after one warning" {
  job=$(submit -N2 --wrap 'srun --mpi=pmix probe.openmpi fresh seconds=120 until=enough')
  wait_until 60 grep -q running "$SHARE/$job.out"
  signal KILL node2-bf dpu-offload-daemon
  wait_until 60 grep -q warning "$SHARE/$job.out"
  touch "$SHARE/enough"
  finish "$job"
  assert_ranks 2
  assert_lines 1 '^dpu-offload: warning: the hosts do all communication from here on: .*node2-bf'
}
