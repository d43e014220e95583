#!/usr/bin/env bats
# Ranks and daemons stay flat while communicators come and go. The long form, with 100,000
# collectives, is DPUO_COMMUNICATORS=10000 contrib/run-tests tests/cluster/mpi_soak.bats
# shellcheck disable=SC2317  # for_each_mpi calls the functions named check

load helpers
load helpers/mpi

setup_file() { DEFAULT_FENCE=1 cluster_up --nodes 2; }

daemon_kib() { on "$1" awk '$1 == "VmRSS:" { print $2 }' "/proc/$(daemon_pids "$1")/status"; }
daemon_descriptors() { on "$1" ls "/proc/$(daemon_pids "$1")/fd" | wc -l; }
rank_kib() { awk -v stage="$1:" '$1 == stage && $3 == 0 { print $5 }' "$2"; }

@test "ten collectives and a message on each of many communicators leave nothing behind" {
  check() {
    local count=${DPUO_COMMUNICATORS:-2000} job log before descriptors after
    rm -f "$SHARE"/{warm,done}
    job=$(submit -N2 --dpu-offload \
      --wrap "SOAK_COMMUNICATORS=$count srun $PMI mpi_harm.$MPI communicators_come_and_go")
    log=$SHARE/$job.out
    wait_until 120 grep -q '^warm: rank 0' "$log"
    before=$(daemon_kib node1-bf) descriptors=$(daemon_descriptors node1-bf)
    touch "$SHARE/warm"
    wait_until 600 grep -q '^done: rank 0' "$log"
    after=$(daemon_kib node1-bf)
    assert_equal "$(daemon_descriptors node1-bf)" "$descriptors"
    touch "$SHARE/done"
    finish "$job"
    assert_some_offloaded "$job"
    echo "# $MPI: daemon $before to $after KiB, rank $(rank_kib warm "$log") to $(rank_kib 'done' "$log") KiB" >&3
    # A sanitizer keeps freed memory.
    [[ ${DPUO_PRESET:-release} != *san* ]] || return 0
    ((after - before < 512))
    (($(rank_kib 'done' "$log") - $(rank_kib warm "$log") < 512))
  }
  for_each_mpi check
}
