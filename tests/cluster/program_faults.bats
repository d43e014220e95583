#!/usr/bin/env bats
# transports: agent ssh
# No process of a user's outlives its job on the DPU, whatever fails.

load helpers

setup_file() {
  cluster_up --nodes 1 --user-programs --agent 'agent.grace = 6' --agent 'programs.stop_time = 1'
  on node1 sh -ec 'cp -a "$0" /tmp/bin; mount --bind /tmp/bin "$0"' "$PREFIX/bin"
  script stubborn <<'EOF'
trap '' TERM HUP
(setsid sh -c 'sleep 600 & sleep 600 &' >/dev/null 2>&1 &)
echo so far >partial
echo up
[[ $1 == leaves ]] || sleep 600
EOF
}

strays() { pids node1-bf 'sleep|bash|dpu-offload-enclosure'; }
has_no_strays() { assert_equal "$(strays)" ''; }
has_all_strays() { assert_equal "$(pids node1-bf sleep | wc -l)" 6; }

# Starts a job with a run and an exec, and sets $victim.
start_victim() {
  user srun --overlap --dpu-run=./stubborn --dpu-ready=line:up --dpu-results="results-$BATS_TEST_NUMBER" sh -c \
    "dpu-offload exec -- ./stubborn >/dev/null 2>&1 & ./gate $(gate_name); kill -KILL \$!" &>"$BATS_TEST_TMPDIR/victim" 3>&- &
  victim=$!
  reach "$(gate_name)"
  wait_until 30 has_all_strays
}

await_victim() {
  status=0
  wait "$victim" || status=$?
  output=$(<"$BATS_TEST_TMPDIR/victim")
}

@test "a step's strays end with the step, and those of exec with the job" {
  job=$(submit --dpu-offload --wrap "srun --dpu-run='./stubborn leaves' --dpu-ready=line:up true && ./gate step &&
    dpu-offload exec -- ./stubborn leaves && ./gate $(gate_name)")
  reach step
  assert_equal "$(pids node1-bf sleep)" ''
  release step
  reach "$(gate_name)"
  wait_until 10 signal 0 node1-bf sleep
  end_idle_job "$job"
  wait_until 10 has_no_strays
}

@test "a killed agent takes them along, and the user hears that the files are lost" {
  start_victim
  signal KILL node1-bf dpu-offload-agent
  wait_until 10 has_no_strays
  await_victim
  over_ssh || sandbox service node1-bf start agent
  assert_equal "$status" 125
  assert_output '^dpu-offload: node1-bf: the connection to the program was lost'
  assert_output '^dpu-offload: node1-bf: cannot bring back the files that "./stubborn" wrote: '
}

@test "after the agent's restart, exec says that the folder is new" {
  job=$(submit --dpu-offload --wrap "dpu-offload exec -- touch old; ./gate $(gate_name); dpu-offload exec -- ls -A")
  reach "$(gate_name)"
  signal KILL node1-bf dpu-offload-agent
  over_ssh || sandbox service node1-bf start agent
  end_idle_job "$job"
  assert_lines 1 .
  assert_output "^dpu-offload: node1-bf: the job's folder has been lost"
}

@test "a killed launcher ends them, and the next one brings the files back" {
  has_keeper() { sandbox ps node1 | grep ' keeper$'; }
  start_victim
  wait_until 20 has_keeper
  on node1 kill -KILL "$(launcher_pid node1)"
  await_victim
  assert_equal "$status" 125
  assert_output 'the connection to the program was lost'
  test -s "$SHARE/results-$BATS_TEST_NUMBER/node1-bf/partial"
}

@test "a launcher that is replaced goes on carrying their streams" {
  start_victim
  launcher=$(launcher_pid node1)
  on node1 sh -ec 'cp "$0" "$0.new"; mv "$0.new" "$0"' "$PREFIX/bin/dpu-offload"
  has_another() { [[ $(launcher_pid node1) =~ ^[0-9]+$ && $(launcher_pid node1) != "$launcher" ]]; }
  wait_until 30 has_another
  run -0 user srun --jobid "$(last_job)" --overlap dpu-offload exec -- cat partial
  release "$(gate_name)"
  await_victim
  assert_success
  test -s "$SHARE/results-$BATS_TEST_NUMBER/node1-bf/partial"
  wait_until 20 refute on node1 kill -0 "$launcher"
}

@test "a killed supervisor fails the step" {
  start_victim
  on node1 kill -KILL "$(pids node1 dpu-offload-supervisor)"
  await_victim
  assert_failure
  assert_output 'node1: --dpu-run: its supervisor on this node has gone'
}

@test "when the link is cut, both ends give up" {
  start_victim
  sandbox link node1-bf down
  wait_until 30 has_no_strays
  await_victim
  sandbox link node1-bf up
  assert_equal "$status" 125
  assert_output 'cannot bring back the files .*cannot reach the agent on node1-bf'
}

@test "when the host vanishes, they end with their lease" {
  start_victim
  sandbox halt node1
  wait_until 30 has_no_strays
  sandbox boot node1
  on login scancel --user alice
  signal KILL login srun || true # it may have heard of the job's end already
  await_victim
}
