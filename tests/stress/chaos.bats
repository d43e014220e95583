#!/usr/bin/env bats
# A fault at a random moment of a job's launch, transfer or teardown, with another user's job beside
# it. Every fault is dealt once before any is dealt again. Long form: contrib/stress chaos.
#
# The seed fixes the faults and their delays; what the job is doing by then varies. A fault that finds
# nobody to hit is dealt again, to a job that waits for it.
#
# Both jobs also have a program of their own on each DPU, with a child that strays. That does not
# outlive a killed launcher, so the jobs have none for that fault; cluster/program_faults.bats has it.

load ../cluster/helpers
load ../cluster/helpers/bad_steps

# Faults that may touch only the victim: the other job runs on the same nodes.
JOB_FAULTS=(kill_daemon stop_daemon kill_rank pause_rank kill_srun cancel kill_launcher pause_launcher
  pause_agent restart_slurmd step_with_dying_rank step_of_greed)
# Faults that take a whole DPU: the other job runs on the other nodes.
DPU_FAULTS=(kill_agent restart_agent cut_link reboot_dpu)

is_harmless() { [[ $1 =~ ^(pause_.*|step_.*|kill_launcher|restart_slurmd)$ ]]; }

# victims NODE REGEX: the victim's user's processes of that program.
victims() {
  sandbox ps "$1" | awk -v program="(^|/)($2)\$" '$3 == 61001 && $4 != "Z" && $5 ~ program { print $2 }'
}

victim_job() { on login squeue --noheader --user=alice --states=RUNNING --format=%A | grep .; }

# hit SIGNAL PID...: fails if there is nobody to hit.
hit() { (($# > 1)) && on login bash -c 'kill "$@"' kill "-$1" "${@:2}" 2>/dev/null; }

pause() { hit STOP "$@" && sleep 2 && { hit CONT "$@" || true; }; }

# inject FAULT HOST: succeeds only if the fault was dealt while the victim ran.
# shellcheck disable=SC2046  # lists of process ids
inject() {
  local host=$2 dpu=$2-bf job
  job=$(victim_job) || return
  case $1 in
    kill_daemon) hit KILL $(victims "$dpu" dpu-offload-daemon) ;;
    stop_daemon) hit STOP $(victims "$dpu" dpu-offload-daemon) ;;
    kill_rank) hit KILL $(victims "$host" 'probe\\..*') ;;
    pause_rank) pause $(victims "$host" 'probe\\..*') ;;
    kill_srun) hit KILL $(victims login srun | head -n 1) ;;
    cancel) on login scancel "$job" && wait_until 30 job_is "$job" 'CANCELLED|COMPLETED|FAILED' &&
      job_is "$job" CANCELLED ;;
    kill_launcher) hit KILL $(launcher_pid "$host") ;;
    pause_launcher) pause $(launcher_pid "$host") ;;
    pause_agent) pause $(pids "$dpu" dpu-offload-agent) ;;
    restart_slurmd) sandbox service "$host" restart slurmd ;;
    step_with_dying_rank) step_with_dying_rank "$job" ;;
    step_of_greed) greedy_step "$job" ;;
    kill_agent) sandbox service "$dpu" kill agent ;;
    restart_agent) sandbox service "$dpu" restart agent ;;
    cut_link) sandbox link "$dpu" down ;;
    reboot_dpu) sandbox reboot "$dpu" ;;
  esac
}

repair() {
  case $1 in
    kill_agent) sandbox service "$2-bf" start agent ;;
    cut_link) sandbox link "$2-bf" up ;;
  esac
}

# judge FAULT HOST DELAY_MS|held: right data, or an error that the fault explains. Prints which.
# shellcheck disable=SC2154  # the caller sets $status and $output
judge() {
  refute_output 'WRONG DATA' || return
  if ((status == 0)) && assert_ranks 2 2>/dev/null; then
    [[ $3 != held ]] || is_harmless "$1" || fail "the job did not notice:" "$output" || return
    echo right
    return
  fi
  ((status != 124)) || fail "the job hung:" "$output" || return
  [[ $1 != none ]] && ! is_harmless "$1" || fail "the job should have survived:" "$output" || return
  case $1 in
    kill_rank | kill_srun | cancel) ;;
    *) assert_failure && assert_output "dpu-offload: .*$2-bf" || return ;;
  esac
  echo error
}

# one_run FAULT HOST DELAY_MS|held MPI:PROGRAM: sets $dealt to the fault, or to "none".
one_run() {
  local beside=node1,node2 victim other status other_status=0 output length=(seconds=1)
  local job=(-N2 "--mpi=${4%:*}" --dpu-offload "probe.${4#*:}" fresh) room=() results=()
  if [[ $1 != kill_launcher ]]; then
    job=("--dpu-run=sh -c 'setsid sleep 600 & hostname >name; echo up; wait'" --dpu-ready=line:up "${job[@]}")
    results=(--dpu-results=beside)
  fi
  # After any other fault it is for us to end the step.
  [[ $1 != kill_rank ]] || job=(--kill-on-bad-exit "${job[@]}")
  [[ " ${DPU_FAULTS[*]} " != *" $1 "* ]] || beside=node3,node4
  [[ $1 != step_* ]] || room=(--overlap --cpus-per-task 2)
  [[ $3 != held ]] || length=(seconds=600 until=dealt)
  rm -f "$SHARE/dealt"
  truncate --size 0 "$BATS_TEST_TMPDIR"/{other,victim}
  user --user bob srun -w "$beside" "${results[@]}" "${job[@]}" seconds=2 &>"$BATS_TEST_TMPDIR/other" &
  other=$!
  wait_until 60 grep -q running "$BATS_TEST_TMPDIR/other" || return
  DEADLINE=$([[ $3 == held ]] && echo 120 || echo 45) \
    user srun -w node1,node2 "${room[@]}" "${job[@]}" "${length[@]}" &>"$BATS_TEST_TMPDIR/victim" &
  victim=$!
  if [[ $3 == held ]]; then wait_until 60 grep -q running "$BATS_TEST_TMPDIR/victim"; else sleep "$3e-3"; fi
  dealt=$1
  inject "$1" "$2" || dealt=none
  if [[ $dealt == none ]] || is_harmless "$1"; then touch "$SHARE/dealt"; fi
  status=0
  wait $victim || status=$?
  wait $other || other_status=$?
  repair "$1" "$2"

  output=$(<"$BATS_TEST_TMPDIR/victim")
  echo "$dealt $(judge "$dealt" "$2" "$3" || echo bad)" >>"$BATS_TEST_TMPDIR/outcomes"
  refute grep -q bad "$BATS_TEST_TMPDIR/outcomes" || return
  output=$(<"$BATS_TEST_TMPDIR/other")
  ((other_status == 0)) && assert_ranks 2 || fail "the job beside it failed:" "$output" || return
  [[ $1 == kill_launcher ]] || assert_equal "$(cat "$SHARE"/beside/*/name | sort | paste -sd,)" "${beside/,/-bf,}-bf" || return
  rm -rf "$SHARE/beside"
  # Slurm keeps the allocation of an srun that was killed before it had started its step.
  [[ $1 != kill_srun ]] || on login scancel --user alice
  assert_clean 45
}

# A greedy step would not reach the default limit, so its job alone runs with a lower one.
set_memory_max() {
  local dpu
  for dpu in node{1,2}-bf; do
    edit "$dpu" /etc/dpu-offload/agent.toml "/^version/a ${SMALL_MEMORY[1]}" &&
      sandbox service "$dpu" restart agent || return
  done
}

reset_memory_max() {
  undo_edits && sandbox service node1-bf restart agent && sandbox service node2-bf restart agent
}

# deal FAULT HOST DELAY_MS|held MPI:PROGRAM
deal() {
  local dealt
  [[ $1 != step_of_greed ]] || set_memory_max || return
  one_run "$@" || return
  [[ $1 != step_of_greed ]] || reset_memory_max || return
  [[ $dealt != none || $3 == held ]] || one_run "$1" "$2" held "$4" || return
  [[ $dealt != none ]] || fail "the fault could not be dealt"
}

# Sets $plans, the same in both tests.
make_plans() {
  local deck=() mpis=(pmix:openmpi pmi2:mpich) run card fault moment
  plans=()
  RANDOM=${STRESS_SEED:-1}
  for ((run = 0; run < ${STRESS_COUNT:-${#JOB_FAULTS[@]} + ${#DPU_FAULTS[@]}}; run++)); do
    ((${#deck[@]})) || deck=("${JOB_FAULTS[@]}" "${DPU_FAULTS[@]}")
    card=$((RANDOM % ${#deck[@]}))
    fault=${deck[card]}
    deck=("${deck[@]:0:card}" "${deck[@]:card+1}")
    # A third of the faults fall into the launch, and a third into a transfer for sure.
    case $((RANDOM % 3)) in
      0) moment=$((RANDOM % 400)) ;;
      1) moment=$((RANDOM % 2200)) ;;
      2) moment=held ;;
    esac
    [[ $fault != step_* ]] || moment=held
    plans+=("$fault node$((1 + RANDOM % 2)) $moment ${mpis[RANDOM % 2]}")
  done
}

# deal_half 0|1 [SANDBOX_OPTION...]: every second plan.
deal_half() {
  local plans run
  DEFAULT_FENCE=1 cluster_up --nodes 4 --user-programs --agent 'agent.grace = 10' "${@:2}"
  make_plans
  : >"$BATS_TEST_TMPDIR/outcomes"
  for ((run = $1; run < ${#plans[@]}; run += 2)); do
    # shellcheck disable=SC2086  # four words
    deal ${plans[run]} || fail "in the run: ${plans[run]}"
  done
  run -0 user srun -N4 --mpi=pmix --dpu-offload probe.openmpi
  assert_probed "$(last_job)" '' 4 4
  sort "$BATS_TEST_TMPDIR/outcomes" | uniq -c | sed 's/^ */# /' >&3
}

teardown() {
  local status=0
  cluster_teardown || status=$?
  cluster_down
  return $status
}

@test "every fault ends in right data or a clear error, and leaves nothing" { deal_half 0; }

@test "the same when chunks go by rendezvous, as on RDMA" {
  deal_half 1 --agent 'ucx.RNDV_THRESH = "16K"'
}
