#!/usr/bin/env bats
# Legal programs that an interposer can easily harm. Each group runs with the bare flag, and with
# when=always, since the bare flag soon moves calls to the host. Some also run without asking.
# shellcheck disable=SC2317  # for_each_mpi calls the functions named check

load helpers
load helpers/mpi

setup_file() { cluster_up --plugin-args default=on --site 'defaults.p2p = true'; }

readonly bare=--dpu-offload always=--dpu-offload=when=always unasked=--export=ALL

# unharmed 'SRUN_OPTION...' CASE...: under each MPI and each of those options, with the DPUs in use.
unharmed() {
  check() {
    local option
    for option in $1; do
      CASES=mpi_harm mpi_cases "-N2 --kill-on-bad-exit $option" 2 "${@:2}"
      refute_output 'dpu-offload: '
      assert_some_offloaded "$(last_job)"
    done
  }
  for_each_mpi check "$@"
}

@test "no post waits for another rank, and long arrays of requests complete" {
  unharmed "$bare $always $unasked" communicators_in_opposite_order neighbors_behind_idup \
    one_large_send_in_a_long_array
}

@test "a marker never reaches the program, and hints hold" {
  # Two links, so that Open MPI's messages do overtake.
  local links=('links=2' {latency,bandwidth}_eth0:{0,1}'=100') with_links
  with_links=--export=ALL$(printf ',OMPI_MCA_btl_tcp_%s' "${links[@]}")
  check() {
    for option in $bare $always; do
      CASES=mpi_harm mpi_cases "-N2 --kill-on-bad-exit $with_links $option" 2 long_doubles_in_gapless_types \
        receive_in_delete_callback probed_sends_stay_synchronous messages_that_overtake probes_under_hints
      assert_some_offloaded "$(last_job)"
    done
  }
  for_each_mpi check
}

@test "one-sided neighbours, unusual datatypes, and callbacks that call MPI" {
  unharmed "$bare $always" neighbors_on_one_side array_that_is_not_distributed long_list_inside_a_type
  CASES=mpi_harm MPI=mpich PMI=--mpi=pmi2 mpi_cases "-N2 $always" 2 type_used_as_it_is_freed
  assert_some_offloaded "$(last_job)"
  need_pmix
  CASES=mpi_harm MPI=openmpi PMI=--mpi=pmix mpi_cases "-N2 $always" 2 threads_and_a_generalized_request \
    no_share_into_the_input
  assert_operations 4 128
}

@test "threads with a communicator each do not lock each other out" {
  unharmed "$bare $always" threads_sendrecv_beside_freed_sends
}

@test "what we add to a rank's memory is bounded, and a limit of ours is no error" {
  unharmed "$bare $always" many_sends_to_wildcards many_sends_behind_a_wildcard \
    many_sends_of_a_gapless_struct little_into_vast_room strided_isend_near_limit strided_ssend_near_limit \
    send_to_wildcard_near_limit collective_after_many_persistent_sends
}

@test "thousands of pending, freed and cancelled requests end right" {
  unharmed "$bare $always" waitany_over_many_receives allreduces_beside_many_wildcards \
    small_sends_behind_many_freed
}

# sits_through_fault first|second [SBATCH_OPTION]: that node's ranks sit when node2's daemon dies.
sits_through_fault() {
  local job call sign=$SHARE/struck name=$1_half_sits_through_fault
  rm -f "$sign"
  job=$(submit -N2 -n14 "${@:2}" --wrap "FAULT_SIGN=$sign srun $PMI mpi_harm.$MPI $name")
  all_are_ready() { (($(grep -c ': ready$' "$SHARE/$job.out") == 14)); }
  wait_until 60 all_are_ready
  signal KILL node2-bf dpu-offload-daemon
  touch "$sign"
  DEADLINE=45 finish "$job" || fail "$(<"$SHARE/$job.out")"
  for call in Barrier Allreduce Bcast Comm_split Comm_dup Win_fence File_open; do
    assert_output "^came through $call\$"
  done
  assert_output "^$name: ok on 14 ranks\$"
  assert_lines 1 'warning'
  assert_output '^dpu-offload: warning: .*node2-bf'
}

@test "under mode=prefer a job survives its DPU, in whatever call its ranks sit" {
  check() {
    sits_through_fault first --dpu-offload=mode=prefer,when=always
    sits_through_fault second
  }
  for_each_mpi check
}
