# shellcheck shell=bash
# The sandbox of one bats file.

sandbox() { "$REPO/contrib/sandbox/sandbox" "$@" 3>&-; }

# cluster_up [OPTION...]: takes the options of `sandbox up`, and replaces an earlier cluster of
# this file. Sets SHARE (the users' folder) and PREFIX (bin/ and lib/ as the nodes see them).
#
# Open MPI ranks without the interposer can crash unless Slurm's barrier waits, which TreeWidth makes
# it do: see docs/failures.md. A file that has none on several nodes sets DEFAULT_FENCE=1.
cluster_up() {
  local name=${BATS_TEST_FILENAME##*/} owner=$$
  if [[ ${DEFAULT_FENCE:-} ]]; then set -- --default-fence "$@"; else set -- --slurm-conf TreeWidth=2 "$@"; fi
  # A test is a child of the process that runs its file.
  [[ ! ${BATS_TEST_NAME:-} ]] || owner=$PPID
  export DPUO_SANDBOX=${name%.bats}-${DPUO_TRANSPORT:-agent}
  sandbox down
  sandbox up --no-build --no-pin --owner "$owner" --transport "${DPUO_TRANSPORT:-agent}" "$@"
  SHARE=$(sandbox share) PREFIX=$(sandbox prefix)
  export SHARE PREFIX
  install_gate
}

over_ssh() { [[ ${DPUO_TRANSPORT:-} == ssh ]]; }

# slurm_is_at_least VERSION
slurm_is_at_least() { printf '%s\n' "$1" "$(on login srun --version | cut -d ' ' -f 2)" | sort -CV; }

cluster_down() { [[ ! ${DPUO_SANDBOX:-} ]] || sandbox down; }

# user [--user bob] [--node HOST] CMD...: runs CMD as a user, for at most $DEADLINE seconds.
user() {
  local words=("$@")
  if slurm_lacks_pmix && [[ $* == *--mpi=pmix* ]]; then
    mapfile -d '' words < <(printf '%s\0' "$@" | as_mpich)
  fi
  without_queue_notes timeout -k 5 "${DEADLINE:-90}" "$REPO/contrib/sandbox/sandbox" run "${words[@]}" 3>&-
}

# without_queue_notes CMD...: srun says that it waits if it comes before the last job's epilog has
# ended. Where `run` captures that, it is left out.
without_queue_notes() {
  if [[ -p /dev/stdout && /dev/stdout -ef /dev/stderr ]]; then
    "$@" 2>&1 | sed -E '/^srun: job [0-9]+ (queued and waiting for|has been allocated) resources$/d'
    return "${PIPESTATUS[0]}"
  fi
  "$@"
}

# on NODE CMD...: runs CMD as root on a node.
on() { timeout -k 5 "${DEADLINE:-90}" "$REPO/contrib/sandbox/sandbox" exec "$@" 3>&-; }

# script NAME <<'EOF': saves a bash script in the shared folder.
script() {
  { echo '#!/bin/bash' && cat; } >"$SHARE/$1"
  chmod 755 "$SHARE/$1"
  if slurm_lacks_pmix && grep -q -e --mpi=pmix "$SHARE/$1"; then as_mpich -i "$SHARE/$1"; fi
}

# pids NODE... REGEX: their processes whose program matches. (pgrep would see every node's.)
pids() { sandbox ps "${@:1:$#-1}" | awk -v program="(^|/)(${!#})\$" '$5 ~ program { print $2 }'; }

daemon_pids() { pids "$1" dpu-offload-daemon; }

# has_daemons DPU COUNT
has_daemons() { assert_equal "$(daemon_pids "$1" | wc -l)" "$2"; }

# signal SIGNAL NODE REGEX: signals those processes; fails if there is none.
signal() {
  local targets
  mapfile -t targets < <(pids "$2" "$3")
  ((${#targets[@]})) || fail "no $3 runs on $2" || return
  # One may end meanwhile, such as the agent's relay over ssh. Bash's kill fails only if all have.
  on login bash -c 'kill "$@"' kill "-$1" "${targets[@]}"
}

# is_clean [REGEX]: but for the leftovers that match.
# shellcheck disable=SC2120  # through wait_until
is_clean() {
  local left
  left=$(sandbox leftovers) || return
  [[ ! ${1:-} ]] || left=$(grep -vE -- "$1" <<<"$left") || true
  [[ ! $left ]] || fail "left behind:" "$left"
}

# assert_clean [SECONDS]: no job, no node that is not idle, and no process, port or file of a job.
# Slurm's PMIx plugin can keep a slurmstepd for a minute after its job: see docs/failures.md.
# Its thread tries for 30 s to reach a peer that has gone, and waits up to 60 s for it to close.
assert_clean() {
  is_clean 2>/dev/null && return
  wait_until "${1:-20}" is_clean '^process .* slurmstepd: ' && wait_until 150 is_clean
}

# A part that a sanitizer ends may be restarted before a test misses it.
no_sanitizer_report() {
  local reports
  reports=$(find "$SHARE/../nodes" -path '*/log/sanitizer/*' -type f -exec head -v -n 60 {} \; -delete)
  [[ ! $reports ]] || fail "$reports"
}

# What the daemons print goes to the jobs' logs. A warning fails only one test.
no_ucx_warning() {
  local seen=$BATS_FILE_TMPDIR/ucx-warnings all fresh
  all=$(find "$SHARE/../nodes" -path '*/log/*' -type f -exec grep -HaE 'UCX +WARN' {} +) || true
  touch "$seen"
  fresh=$(grep -vxFf "$seen" <<<"$all") || true
  echo "$all" >"$seen"
  [[ ! $fresh ]] || fail "$fresh"
}

# Fails a test that leaves something. After a failure, shows the logs and clears the way.
cluster_teardown() {
  [[ ${SHARE:-} ]] || return 0
  local good=1
  [[ ${BATS_TEST_COMPLETED:-}${BATS_TEST_SKIPPED:-} ]] && assert_clean || good=0
  no_sanitizer_report || good=0
  no_ucx_warning || good=0
  ((!good)) || return 0
  sandbox logs "${LOG_LINES:-6}"
  on login ps -e --no-headers -o pid,stat,wchan:20,comm,args | awk '/slurmstepd|probe|-daemon/'
  local name
  for name in alice bob root; do on login scancel --user $name; done
  # A stuck srun outlives its job, and would fail the file's later tests too.
  sandbox ps | awk '$3 != 0 { print $2 }' | on login xargs --no-run-if-empty kill -KILL
  assert_clean 10
  return 1
}
