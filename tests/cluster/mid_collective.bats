#!/usr/bin/env bats
# What fails, or only seems to, while collectives are under way.
# transports: agent ssh

load helpers

setup_file() {
  need_pmix
  DEFAULT_FENCE=1 cluster_up --nodes 3 --agent 'agent.grace = 12'
}

# breaks NAME CMD...: CMD, run in mid-collective, ends all ranks within 10 s and names node2-bf.
breaks() {
  job=$(start_probe loop "$1" -N3 --ntasks-per-node 2)
  "${@:2}"
  ranks_have_ended() { [[ ! $(pids node{1..3} api-probe) ]]; }
  wait_until 10 ranks_have_ended
  output=$(cat "$SHARE/$job.out")
  assert_output '^dpu-offload: .*daemon on node2-bf'
  refute_output 'WRONG DATA|: ok, '
}

next_job_works() {
  finish "$job" FAILED
  run -0 user srun -N3 --mpi=pmix --dpu-offload api-probe all
  assert_api_ranks 3
}

@test "a daemon crashes" {
  breaks crash signal KILL node2-bf dpu-offload-daemon
  next_job_works
}

@test "a daemon freezes" {
  breaks freeze signal STOP node2-bf dpu-offload-daemon
  next_job_works
}

@test "an agent is killed" {
  if over_ssh; then
    breaks killed signal KILL node2-bf dpu-offload-agent
  else
    breaks killed sandbox service node2-bf kill agent
    sandbox service node2-bf start agent
  fi
  next_job_works
}

@test "an agent is restarted" {
  if over_ssh; then
    breaks restarted signal TERM node2-bf dpu-offload-agent # the next job logs in anew
  else
    breaks restarted sandbox service node2-bf restart agent
  fi
  next_job_works
}

@test "a DPU reboots" {
  breaks reboot sandbox reboot node2-bf
  next_job_works
}

@test "a DPU's link is cut" {
  breaks cut sandbox link node2-bf down
  sandbox link node2-bf up
  next_job_works
}

@test "a host's link is cut" {
  job=$(start_probe loop host)
  sandbox link node2 down
  has_ended() { [[ ! $(pids node{1..2} api-probe) ]]; }
  wait_until 10 has_ended
  sandbox link node2 up
  finish "$job" FAILED
  assert_output '^dpu-offload: node2-bf lost rank 1'
}

@test "a rank is killed: its step fails, and the same daemons serve the next" {
  job=$(submit -N2 --dpu-offload --wrap 'srun --mpi=pmix api-probe loop rank; srun --mpi=pmix api-probe all')
  reach rank
  signal KILL node2 api-probe
  finish "$job"
  assert_api_ranks 2
}

@test "suspended and late ranks are not taken for dead" {
  suspended=$(start_probe loop suspended)
  half_stopped=$(start_probe loop half)
  late=$(start_probe late late)
  on login scontrol suspend "$suspended"
  rank=$(sandbox ps node2 | awk '$5 ~ /api-probe$/ && $7 == "half" { print $2 }')
  on login kill -STOP "$rank"
  sleep 9 # longer than any silence that is allowed
  on login kill -CONT "$rank"
  on login scontrol resume "$suspended"
  for name in suspended half late; do release $name; done
  for job in "$suspended" "$half_stopped" "$late"; do
    finish "$job"
    assert_api_ranks 2
  done
}

@test "another user, junk and idle connections disturb no job" {
  job=$(start_probe loop strangers)
  # Every port of the daemon: its own, and those that UCX has opened for it.
  mapfile -t ports < <(on node1-bf ss -Htlnp | awk '/dpu-offload-dae/ { sub(/.*:/, "", $4); print $4 }')
  ((${#ports[@]} >= 2))
  script stranger <<'SCRIPT'
umask 077
export DPU_OFFLOAD_KEY_FILE=/tmp/stranger.key DPU_OFFLOAD_SERVER_ADDR=node1-bf
head -c 32 /dev/urandom | base64 >"$DPU_OFFLOAD_KEY_FILE"
for port; do
  for _ in {1..50}; do exec {idle}<>"/dev/tcp/node1-bf/$port"; done
  head -c 100000 /dev/urandom >"/dev/tcp/node1-bf/$port"
done 2>/dev/null
for port; do
  DPU_OFFLOAD_SERVER_PORT=$port dpu-offload-bench channel && echo "got in at $port"
done
echo "held $idle"
SCRIPT
  run -0 user --user bob --node node1 ./stranger "${ports[@]}"
  assert_lines 1 'wrong secret: the daemon belongs to another job or user'
  refute_output 'got in'
  release strangers
  finish "$job"
  assert_api_ranks 2
}
