#!/usr/bin/env bats
# A launcher whose program is replaced makes way by itself. tests/system/upgrade.bats has a real upgrade.

load helpers

setup_file() {
  cluster_up --nodes 1
  on node1 sh -ec 'cp -a "$0" /tmp/bin; mount --bind /tmp/bin "$0"' "$PREFIX/bin"
}

# replace_program FILE
replace_program() { on node1 sh -ec 'cp "$0" "$1.new"; mv "$1.new" "$1"' "$1" "$PREFIX/bin/dpu-offload"; }

has_another_launcher() { [[ $(launcher_pid node1) =~ ^[0-9]+$ && $(launcher_pid node1) != "$1" ]]; }

@test "it keeps its jobs while the new program cannot start, and hands them over once that can" {
  job=$(idle_job)
  launcher=$(launcher_pid node1) daemons=$(daemon_pids node1-bf)
  on node1 cp "$PREFIX/bin/dpu-offload" /tmp/whole
  script broken <<<"touch $SHARE/tried; exit 1"
  replace_program "$SHARE/broken"
  wait_until 30 test -e "$SHARE/tried"
  run -0 user srun --jobid "$job" --overlap --dpu-offload hostname
  assert_equal "$output" node1
  assert_equal "$(launcher_pid node1)" "$launcher"

  replace_program /tmp/whole
  wait_until 60 has_another_launcher "$launcher"
  run -0 user srun --jobid "$job" --overlap -n2 --overcommit --mpi=pmi2 --dpu-offload=when=always probe.mpich
  assert_equal "$(daemon_pids node1-bf)" "$daemons"
  end_idle_job "$job"
  assert_probed "$job" node1 2 2
}
