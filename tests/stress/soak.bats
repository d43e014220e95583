#!/usr/bin/env bats
# Many jobs, and one long job: nothing fails and nothing grows. Long form: contrib/stress soak.

load ../cluster/helpers

setup_file() { DEFAULT_FENCE=1 cluster_up --nodes 4 --user-programs; }

# usage_of PID: prints "RESIDENT_KIB DESCRIPTORS". Shared pages do not count.
usage_of() {
  on login sh -c 'echo $(sed -n "s/^RssAnon:\(.*\)kB/\1/p" /proc/$0/status) $(ls /proc/$0/fd | wc -l)' "$1"
}

# assert_flat WHAT "KIB DESCRIPTORS" "KIB DESCRIPTORS" SLACK_KIB
assert_flat() {
  local before after
  read -ra before <<<"$2"
  read -ra after <<<"$3"
  echo "# $1: ${before[0]} -> ${after[0]} KiB${before[1]:+, ${before[1]} -> ${after[1]} descriptors}" >&3
  ((after[0] <= before[0] + $4 && ${after[1]:-0} <= ${before[1]:-0})) || fail "$1 grew"
}

# assert_stayed_flat WHAT "KIB DESCRIPTORS" PID SLACK_KIB: a descriptor may be open for a moment.
assert_stayed_flat() {
  has_settled() { assert_flat "$1" "$2" "$(usage_of "$3")" "$4"; }
  wait_until 5 has_settled "$@"
}

# lane USER SEED COUNT: runs jobs of random shape one after another, and notes their operations.
lane() {
  local i nodes procs mpi words results mpis=(pmi2:mpich pmix:openmpi)
  RANDOM=$2
  for ((i = 0; i < $3; i++)); do
    nodes=$((2 + RANDOM % 3)) procs=$((1 + (RANDOM % 8 == 0))) mpi=${mpis[RANDOM % 2]}
    words=(srun "-N$nodes" "--mpi=${mpi%:*}" "--dpu-offload=procs=$procs")
    # Every third job also has programs of its own on the DPUs.
    results=results-$2-$i
    if ((i % 3 == 0)); then
      words+=("--dpu-run=sh -c 'hostname >name; setsid sleep 600 & echo up; wait'" --dpu-ready=line:up
        "--dpu-results=$results" sh -c 'dpu-offload exec -- grep -q bf name </dev/null && exec "$0"')
    fi
    words+=("probe.${mpi#*:}")
    output=$(user --user "$1" "${words[@]}" 2>&1) || fail "failed: ${words[*]}" "$output" || return
    assert_ranks "$nodes" || return
    ((i % 3 != 0)) || assert_equal "$(cat "$SHARE/$results"/*/name | sort -u | wc -l)" "$nodes" || return
    echo "$nodes" >>"$SHARE/operations"
  done
}

# run_jobs SEED COUNT: four jobs at a time, two of each user.
run_jobs() {
  local user lanes=() pid status=0
  for user in alice bob alice bob; do
    lane $user $(($1 * 4 + ${#lanes[@]})) $((($2 + 3 - ${#lanes[@]}) / 4)) &
    lanes+=($!)
  done
  for pid in "${lanes[@]}"; do wait "$pid" || status=1; done
  ((status == 0)) && assert_clean
}

@test "jobs from two users: none fails, and agents and launchers stay flat" {
  local count=${STRESS_COUNT:-20} seed=${STRESS_SEED:-1} node
  local -A before
  run -0 user srun -N4 --dpu-offload --dpu-run=true true
  run_jobs "$seed" $((count / 5))
  for node in node{1..4}; do
    before[$node]=$(usage_of "$(launcher_pid "$node")")
    before[$node-bf]=$(usage_of "$(pids "$node-bf" dpu-offload-agent)")
  done
  run_jobs $((seed + 1)) $((count - count / 5))
  echo "# $(wc -l <"$SHARE/operations") jobs" >&3
  for node in node{1..4}; do
    assert_stayed_flat "launcher on $node" "${before[$node]}" "$(launcher_pid "$node")" 512
    assert_stayed_flat "agent on $node-bf" "${before[$node-bf]}" "$(pids "$node-bf" dpu-offload-agent)" 512
  done
  assert_equal "$(jq -s 'map(.operations) | add' "$SHARE"/../nodes/*/log/dpu-offload/accounting.jsonl*)" \
    "$(jq -s add "$SHARE/operations")"
}

@test "one job with many collectives and communicators stays flat" {
  local communicators=$((${STRESS_COUNT:-20} * 10))
  job=$(submit -N2 --dpu-offload --wrap "srun --mpi=pmix churn.openmpi 20 10 65536 &&
    ./gate warm && srun --mpi=pmix churn.openmpi $communicators 10 65536 >churn.out && ./gate churned")
  reach warm
  warm_usage=$(usage_of "$(daemon_pids node1-bf)")
  release warm
  DEADLINE=$((60 + communicators / 10)) reach churned
  assert_stayed_flat daemon "$warm_usage" "$(daemon_pids node1-bf)" 1024
  peak=$(on node1-bf sed -n 's/^VmHWM:\s*//p' "/proc/$(daemon_pids node1-bf)/status")
  release churned
  finish "$job"
  echo "# $communicators communicators, $((communicators * 10)) collectives; daemon's peak $peak" >&3
  assert_flat "rank 0" "$(sed -n 's/^progress 2 //p' "$SHARE/churn.out")" \
    "$(sed -n 's/^progress 10 //p' "$SHARE/churn.out")" 1024
  assert_some_offloaded "$job"
}
