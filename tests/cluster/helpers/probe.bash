# shellcheck shell=bash
# Checks on runs of programs/probe.cpp, and a way to hold a job at a point of its script.

# assert_ranks COUNT [RUNS]: $output has that many runs of a world of COUNT ranks, all with right data.
assert_ranks() { assert_lines $(($1 * ${2:-1})) "rank [0-9]+ of $1 on [a-z0-9-]+: ok\$"; }

# assert_probed JOB HOST OPERATIONS WORLD_SIZE [BLOCK_BYTES]: HOST's DPUs did that many of the
# probe's exchanges. Each reads a rank's blocks for the others, and writes as many.
assert_probed() { assert_offloaded "$1" "$3" $(($3 * ($4 - 1) * ${5:-262144} * 2)) "$2"; }

# assert_reduced JOB OPERATIONS LEAST_BYTES: how often a reduction reads its input depends on the
# algorithm, so the bytes have a lower bound only.
assert_reduced() {
  assert_equal "$(job_counter "$1" operations)" "$2" || return
  (($(job_counter "$1" bytes) >= $3)) || fail "fewer than $3 bytes:" "$(job_records "$1")"
}

# In a job, `./gate NAME` waits until the test has called `release NAME`.
install_gate() {
  script gate <<'EOF'
touch "$1.reached"
for _ in {1..1200}; do
  [[ -e $1.released ]] && exit 0
  sleep 0.1
done
exit 1
EOF
}

reach() { wait_until "${DEADLINE:-60}" test -e "$SHARE/$1.reached"; }
release() { touch "$SHARE/$1.released"; }
