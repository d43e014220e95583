#!/usr/bin/env bats
# Chaos for jobs that may not fail: under default=on and mode=prefer a DPU is lost at a random moment,
# while ranks sit in all kinds of blocking calls. Every job must end with right data, and with one
# warning. Long form: contrib/stress survival.
#
# The seed fixes the faults, their delays and the programs; what a job is doing by then varies.

load ../cluster/helpers

setup_file() { cluster_up --nodes 4 --plugin-args default=on --site 'defaults.p2p = true'; }

# Most faults are kills, which nobody needs a time-out to notice.
DECK=(kill_daemon{,,,,,,,,,,,,,,,,,,,} kill_daemon_early{,,,,,,,,} kill_both_daemons{,,,} kill_agent{,}
  restart_agent{,} stop_daemon cut_link)

# strike FAULT DPU OTHER_DPU
strike() {
  case $1 in
    kill_daemon*) signal KILL "$2" dpu-offload-daemon ;;
    kill_both_daemons) signal KILL "$2" dpu-offload-daemon && { signal KILL "$3" dpu-offload-daemon || true; } ;;
    stop_daemon) signal STOP "$2" dpu-offload-daemon ;;
    kill_agent) sandbox service "$2" kill agent ;;
    restart_agent) sandbox service "$2" restart agent ;;
    cut_link) sandbox link "$2" down ;;
  esac
}

# mend FAULT HOST: only a job that asks waits for the DPU to be back.
mend() {
  case $1 in
    kill_daemon* | kill_both_daemons) return ;;
    kill_agent) sandbox service "$2-bf" start agent ;;
    cut_link) sandbox link "$2-bf" up ;;
  esac
  wait_until 60 user srun -w "$2" --dpu-offload true
}

has_a_daemon() { [[ $(daemon_pids "$1") ]]; }

# survive FAULT HOST OTHER_HOST DELAY_MS PMI:MPI RANKS OPTION SEED
survive() {
  local sign=$SHARE/struck-$2 log=$BATS_TEST_TMPDIR/$2 status=0 output job struck=1
  rm -f "$sign"
  : >"$log"
  DEADLINE=60 user env "FAULT_SIGN=$sign" "FAULT_SEED=$8" srun -w "$2,$3" -n "$6" "--mpi=${5%:*}" "$7" \
    "mpi_harm.${5#*:}" blocking_calls_until_fault &>"$log" &
  job=$!
  if [[ $1 == *_early ]]; then
    wait_until 30 has_a_daemon "$2-bf"
  else
    wait_until 30 grep -q ': ready$' "$log" && sleep "$4e-3"
  fi && strike "$1" "$2-bf" "$3-bf" || struck=0
  touch "$sign"
  wait $job || status=$?
  output=$(<"$log")
  mend "$1" "$2" || return
  ((struck)) || fail "the fault could not be dealt:" "$output" || return
  assert_success && assert_output "^blocking_calls_until_fault: ok on $6 ranks\$" || return
  # A daemon that dies before the ranks attach may be started again in time.
  if [[ $1 != *_early ]] || grep -q 'dpu-offload: ' "$log"; then
    assert_lines 1 'dpu-offload: ' && assert_output "^dpu-offload: warning: .*($2|$3)" || return
  fi
  # The next fault must not hit what is left of this job.
  wait_until 45 refute has_a_daemon "$2-bf" && wait_until 45 refute has_a_daemon "$3-bf"
}

# lane NUMBER COUNT HOST HOST: one job after another.
lane() {
  local run first plan hosts=("${@:3}") mpis=(pmix:openmpi pmi2:mpich)
  local options=(--export=ALL --dpu-offload=mode=prefer)
  RANDOM=$((${STRESS_SEED:-1} * 2 + $1))
  for ((run = 0; run < $2; run++)); do
    first=$((RANDOM % 2))
    plan=("${DECK[RANDOM % ${#DECK[@]}]}" "${hosts[first]}" "${hosts[1 - first]}" $((RANDOM % 100))
      "${mpis[RANDOM % 2]}" $((2 + (RANDOM % 4 == 0))) "${options[RANDOM % 2]}" "$RANDOM")
    survive "${plan[@]}" || fail "in the run: ${plan[*]}" || return
    echo "${plan[0]}" >>"$BATS_TEST_TMPDIR/dealt"
  done
}

@test "every job outlives a fault of its DPUs with right data, and leaves nothing" {
  local count=${STRESS_COUNT:-20} other status=0
  lane 0 $((count / 2)) node3 node4 &
  other=$!
  lane 1 $((count - count / 2)) node1 node2 || status=1
  wait $other || status=1
  sort "$BATS_TEST_TMPDIR/dealt" | uniq -c | sed 's/^ */# /' >&3
  ((status == 0))
  assert_equal "$(wc -l <"$BATS_TEST_TMPDIR/dealt")" "$count"
}
