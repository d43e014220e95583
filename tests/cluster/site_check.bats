#!/usr/bin/env bats
# dpu-offload-site-check, and what it and the report say of blocks that are not staged.

load helpers

setup_file() {
  need_pmix
  cluster_up --nodes 2 --slurm-conf PrologFlags=Alloc --agent 'daemon.staging = "avoid"'
}

@test "it checks each path that the site has" {
  run -0 user dpu-offload-site-check --quick
  assert_output '^1: node2: .* ulimit -l '
  assert_lines "$([[ $(memory_path) == direct ]] && echo 3 || echo 2)" '^The data was right on all [0-9]+ ranks'
  assert_equal "$(sed -n '/^== full nodes/,$s/^The data was right on all \([0-9]*\) .*/\1/p' <<<"$output")" \
    $((2 * $(lscpu --parse=socket,core | grep -v '^#' | sort -u | wc -l)))
  assert_output "^memory path: $(memory_path)\$"
  assert_output '^every block is staged in the DPU$'
  assert_output '^all parts passed'
}

@test "it names the parts that fail" {
  sandbox service node2-bf stop agent
  run -1 user dpu-offload-site-check --quick
  sandbox service node2-bf start agent
  assert_output 'dpu-offload: node2: .*node2-bf'
  assert_output '^FAILED: the path that jobs get$'
  assert_output '^FAILED: full nodes$'
  refute_output 'all parts passed'
}

@test "with an adapter that exports memory, it times that path too" {
  local node folder=$SHARE/../exports stand_in=$PREFIX/tests/lib/libexport_stand_in.so
  on login test -e "$stand_in" || skip "this build has no stand-in for such an adapter"
  install -d -m 1777 "$folder"
  for node in node{1,2}{,-bf}; do on "$node" ln -s "$folder" /dev/shm/export-stand-in; done
  on node1-bf sh -c 'echo "$0" >/etc/ld.so.preload' "$stand_in"
  on node2-bf sh -c 'echo "$0" >/etc/ld.so.preload' "$stand_in"
  run -0 user env "LD_PRELOAD=$stand_in" "DPU_OFFLOAD_LIBUCP=$stand_in" dpu-offload-site-check --quick
  assert_output '^2 ranks can do without staging; [1-9][0-9]* bytes'
  assert_output '^== staged in the DPU$'
  assert_lines 4 '^The data was right on all [0-9]+ ranks'
}
