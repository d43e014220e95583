#!/usr/bin/env bats
# Daemons that a user starts on each DPU, with no plugin and no agent.

load helpers

setup_file() {
  DEFAULT_FENCE=1 cluster_up --bare
  printf '%s\n' '# Format version: 1' 'node1,node1-bf:node1-bf:7001&7002:7101&7102' \
    'NODE2.example.org,second:node2-bf:7001&7002:7101&7102' >"$SHARE/v1.cfg"
  user bash -c 'umask 077; head -c 24 /dev/urandom | base64 >key'
  for dpu in node1-bf node2-bf; do
    on $dpu install -m 600 /dev/stdin /tmp/key <"$SHARE/key"
    on $dpu install /dev/stdin /tmp/v1.cfg <"$SHARE/v1.cfg"
  done
}

teardown() {
  for dpu in node1-bf node2-bf; do
    [[ ! $(daemon_pids $dpu) ]] || signal TERM $dpu dpu-offload-daemon
    wait_until 10 has_daemons $dpu 0
  done
  cluster_teardown
}

# daemon DPU [NAME=VALUE...] dpu-offload-daemon [ARG...]: starts it and waits until it is ready.
daemon() {
  local log
  log=$(mktemp -p "$BATS_TEST_TMPDIR")
  on "$1" env DPU_OFFLOAD_KEY_FILE=/tmp/key UCX_NET_DEVICES=eth0 "${@:2}" &>"$log" &
  wait_until 20 grep -q 'is ready at' "$log" || fail "$(cat "$log")"
}

ranks() { user env DPU_OFFLOAD_KEY_FILE="$SHARE/key" UCX_NET_DEVICES=eth0 "$@"; }

@test "from a v1 file, two service processes on each DPU serve job after job" {
  need_pmix
  for local in 0 1; do
    daemon node1-bf dpu-offload-daemon --process $local /tmp/v1.cfg
    # This DPU's host name is not in the file; the variables tell its place.
    daemon node2-bf OFFLOAD_CONFIG_FILE_PATH=/tmp/v1.cfg DPU_OFFLOAD_LIST_DPUS=node1-bf,second \
      DPU_OFFLOAD_SERVICE_PROCESS_{GLOBAL_ID=$((2 + local)),LOCAL_ID=$local} \
      DPU_OFFLOAD_SERVICE_PROCESSES_PER_DPU=2 dpu-offload-daemon
  done
  for count in 4 2 5; do
    run -0 ranks OFFLOAD_CONFIG_FILE_PATH="$SHARE/v1.cfg" srun -N2 -n$count --mpi=pmix api-probe all
    assert_lines $count ': ok, (9|10) operations'
    assert_output ' on second: ok'
  done
}

@test "from the variables alone, with a port of its own for peers" {
  need_pmix
  for dpu in node1-bf node2-bf; do
    daemon $dpu DPU_OFFLOAD_SERVER_{ADDR=$dpu,PORT=7200} INTER_DPU_CONN_{ADDR=$dpu,PORT=7201} dpu-offload-daemon
  done
  # shellcheck disable=SC2016
  run -0 ranks DPU_OFFLOAD_SERVER_PORT=7200 srun -N2 --mpi=pmix \
    bash -c 'DPU_OFFLOAD_SERVER_ADDR=$HOSTNAME-bf exec api-probe all'
  assert_lines 2 ': ok, (9|10) operations'

  run -1 on node1-bf env DPU_OFFLOAD_KEY_FILE=/tmp/key DPU_OFFLOAD_SERVER_{ADDR=node1-bf,PORT=7200} dpu-offload-daemon
  assert_output 'cannot listen on node1-bf:7200: address already in use'
}

@test "bad settings are refused with their cause" {
  refused() {
    run -1 on node2-bf env DPU_OFFLOAD_KEY_FILE=/tmp/key "${@:2}"
    assert_output "$1"
  }
  refused 'give an endpoint file' dpu-offload-daemon
  refused 'lists no DPU named node2-bf' dpu-offload-daemon /tmp/v1.cfg
  refused 'no ports for service process 2' dpu-offload-daemon --dpu second --process 2 /tmp/v1.cfg
  refused 'pool must be between 8' dpu-offload-daemon --dpu second --pool 1M /tmp/v1.cfg
  refused 'set all of' DPU_OFFLOAD_SERVICE_PROCESS_LOCAL_ID=0 dpu-offload-daemon /tmp/v1.cfg
  refused 'there is no key at /tmp/none' DPU_OFFLOAD_KEY_FILE=/tmp/none dpu-offload-daemon /tmp/v1.cfg
}
