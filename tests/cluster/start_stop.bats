#!/usr/bin/env bats
# dpu-offload start, stop and status, with neither Slurm's plugin nor an agent.

load helpers

setup_file() {
  DEFAULT_FENCE=1 cluster_up --nodes 3 --bare
  allow_ssh alice ubuntu node1-bf node2-bf
  for node in node{1,2}-bf; do on "$node" mkdir /home/ubuntu; done
  for node in node{1..3}; do echo "$node,$node-bf:$node-bf:7010&7011:9010&9011"; done >"$SHARE/v1.cfg"
}

by_hand() { user env OFFLOAD_CONFIG_FILE_PATH="$SHARE/v1.cfg" "$@"; }

start() { by_hand dpu-offload start --daemon /tmp/daemon "$@"; }

setup() {
  for node in node{1,2}-bf; do
    printf '#!/bin/sh\nUCX_NET_DEVICES=eth0 exec %s "$@"\n' "$PREFIX/bin/dpu-offload-daemon" |
      on "$node" sh -c 'cat >/tmp/daemon; chmod 755 /tmp/daemon'
  done
}

@test "daemons start on a list of hosts, serve job after job, and stop" {
  run -0 start 'node[1-2]'
  assert_output 'made your key'
  assert_lines 4 '^node[12]-bf +node[12] +901[01] +started +[0-9]+$'
  run -0 start node1
  assert_lines 2 ' running '

  for _ in 1 2; do
    run -0 by_hand srun -w 'node[1-2]' -n4 --mpi=pmix dpu-offload run --options report -- probe.openmpi
    assert_ranks 4
    assert_output '(direct|thread)'
  done
  run -0 by_hand dpu-offload status --json --file v1.cfg 'node[1-2]'
  listed=$(jq '.daemons[] | select(.state == "running" and .dpu == "node2-bf").pid' <<<"$output")
  assert_equal "$(sort <<<"$listed")" "$(daemon_pids node2-bf | sort)"

  run -0 by_hand dpu-offload stop 'node[1-2]'
  assert_lines 4 ' stopped '
  has_daemons node1-bf 0
  assert_equal "$(on node1-bf find /tmp -user ubuntu)" ''
}

@test "a start that fails anywhere says where and why, and leaves nothing running" {
  run -1 start
  assert_output '^dpu-offload: node3-bf: start failed: .*Connection refused'
  has_daemons node1-bf 0

  on node2-bf sh -c 'printf "#!/bin/sh\necho no such device\n" >/tmp/daemon'
  run -1 start 'node[1-2]'
  assert_output '^dpu-offload: node2-bf: start failed: the daemon for port 9010 did not start'
  assert_output '^no such device'
  has_daemons node1-bf 0

  run -1 start node9
  assert_output 'v1.cfg lists no host node9'
}
