# shellcheck shell=bash
# Slurm jobs, and what the daemons did for them.

# submit SBATCH_ARG...: prints the job's id. Its output goes to $SHARE/ID.out.
submit() { user sbatch --parsable --output=%j.out "$@"; }

last_job() { on login squeue --noheader --states=all --format=%A | sort -n | tail -n 1; }

job_state() { on login squeue --noheader --states=all --jobs="$1" --format=%T | sort -u; }

# job_is JOB STATE_REGEX
job_is() {
  local state
  state=$(job_state "$1")
  [[ $state =~ ^($2)$ ]] || fail "job $1 is $state"
}

# finish JOB [STATE]: waits for a batch job's end, expects STATE (COMPLETED), and sets $output.
finish() {
  wait_until "${DEADLINE:-90}" job_is "$1" 'COMPLETED|FAILED|CANCELLED|TIMEOUT|NODE_FAIL' || return
  output=$(cat "$SHARE/$1.out" 2>/dev/null) || true
  job_is "$1" "${2:-COMPLETED}" || fail "$output"
}

# job_records JOB: the accounting records that the hosts have written so far.
job_records() {
  cat "$SHARE"/../nodes/*/log/dpu-offload/accounting.jsonl 2>/dev/null |
    jq -c --arg job "$1" 'select(.job | tostring == $job)'
}

# The job has ended, and no host has a folder for it any more.
job_is_accounted() {
  on login bash -c '[[ ! $(squeue --noheader --jobs="$0") ]] &&
    ! compgen -G "/proc/[0-9]*/root/run/dpu-offload/jobs/$0"' "$1"
}

# job_totals JOB [HOST]: the daemons' totals over the job, once it has ended, as JSON.
job_totals() {
  wait_until 30 job_is_accounted "$1" || return
  job_records "$1" | jq -sc --arg node "${2:-}" 'map(select($node == "" or .node == $node)) |
    {operations: (map(.operations) | add // 0), bytes: (map(.bytes) | add // 0)}'
}

# job_counter JOB operations|bytes [HOST]
job_counter() {
  local totals
  totals=$(job_totals "$1" "${3:-}") && jq ".$2" <<<"$totals"
}

# live_counter HOST JOB operations|bytes: the same for a running job, on one host.
live_counter() {
  on "$1" dpu-offload status --json |
    jq --arg job "$2" --arg key "$3" '.instances | map(select(.job | tostring == $job)[$key]) | add // 0'
}

# assert_offloaded JOB OPERATIONS BYTES [HOST]: the exact counters; 0 0 means no offload.
assert_offloaded() {
  assert_equal "$(job_totals "$1" "${4:-}")" "{\"operations\":$2,\"bytes\":$3}"
}

# assert_some_offloaded JOB: for jobs that choose their routes, and so have no exact counters.
assert_some_offloaded() {
  local totals
  totals=$(job_totals "$1") || return
  jq -e '.operations > 0 and .bytes > 0' <<<"$totals" >/dev/null || fail "job $1 offloaded nothing: $totals"
}
