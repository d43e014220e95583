#!/usr/bin/env bats
# when=faster, advise, the report and the accounts by program.
# shellcheck disable=SC2317  # for_each_mpi calls the functions named check

load helpers
load helpers/mpi

setup_file() {
  cluster_up --plugin-args default=advise
  allow_ssh root root node1 node2
}

# report_has FILTER: about the JSON of the last job.
report_has() { jq -e "$1" "$SHARE/report.json" >/dev/null || fail "not $1:" "$(cat "$SHARE/report.json")"; }

@test "calls with no window move to the host after the first, and the report says why" {
  check() {
    mpi_cases '-N2 --dpu-offload=report,report-file=report.json' 2 many_exchanges many_messages
    for series in 'MPI_Ialltoall from 128 KiB' 'messages from 1 MiB'; do
      assert_output "^dpu-offload: learned for $series: keep the host; the program does not compute between"
    done
    report_has '.inter_node_bytes == 2 * 60 * (128 + 1024) * 1024'
    report_has '.offloaded_bytes > 0 and .offloaded_bytes < .inter_node_bytes / 4'
    report_has '[.learned[] | [.calls, .from_bytes, .route, .dpu_seconds > 0, .host_seconds > 0]] ==
      [["MPI_Ialltoall", 131072, "host", true, true], ["messages", 1048576, "host", true, true]]'
  }
  for_each_mpi check
}

@test "calls that the program hides stay on the DPU" {
  check() {
    mpi_cases '-N2 --dpu-offload=report' 2 hidden_calls
    refute_output 'the DPU would not save time$'
    assert_lines 3 "keep the DPU; the program's computing hides these calls\$"
  }
  for_each_mpi check
}

@test "floats, and a communicator within one node, stay on the host" {
  check() {
    mpi_cases '-N2 --dpu-offload=report' 2 many_float_sums
    assert_output "MPI_Iallreduce +host +120 +floating-point reduction, which keeps the host's bits\$"
    mpi_cases '-N1 --dpu-offload=report' 2 exchange
    assert_output 'MPI_Ialltoall +host +2 +communicator within one node$'
    assert_operations 0 0
  }
  for_each_mpi check
}

@test "when=always takes the DPU every time, and so do sums of floats" {
  check() {
    mpi_cases '-N2 --dpu-offload=when=always,report' 2 many_exchanges many_messages
    assert_equal "${lines[2]}" 'dpu-offload: 100% of the 135 MiB between nodes was offloaded'
    assert_operations $((60 * 6)) 1024
    mpi_cases '-N2 --dpu-offload=when=always' 2 many_float_sums
    assert_operations 120 1024
  }
  for_each_mpi check
}

@test "a rank that posts far ahead of another waits for nobody" {
  check() {
    mpi_cases '-N2 --dpu-offload' 2 far_ahead
    assert_operations $((2 * 60)) 1024
  }
  for_each_mpi check
}

@test "small collectives on a communicator that is then freed leave nothing pending" {
  check() { mpi_cases '-N2 --dpu-offload' 4 free_after_small_collectives; }
  for_each_mpi check
}

@test "random programs give the host MPI's results while routes change" {
  check() {
    local program
    for program in random_program random_messages; do
      rm -f "$SHARE"/{host,dpu}.*
      user srun "$PMI" -N2 -n4 --dpu-offload=off "$program.$MPI" 2 30 host
      run -0 user srun "$PMI" -N2 -n4 --dpu-offload=min-size=4K,blocking=on,report "$program.$MPI" 2 30 dpu
      diff <(cat "$SHARE"/host.*) <(cat "$SHARE"/dpu.*)
    done
    assert_output 'the DPU would not save time$'
  }
  for_each_mpi check
}

@test "advise needs no DPU, and finds the time between a post and its wait" {
  sandbox service node1-bf stop agent
  check() {
    mpi_cases '-N2 --dpu-offload=advise,report-file=report.json' 2 idle_between_post_and_wait
    assert_output '^dpu-offload: 100% of the 2 MiB between nodes could be offloaded$'
    assert_output '^dpu-offload: +MPI_Isend +2 +2 MiB +1 MiB +[0-9.]+ m?s +[0-9.]+ m?s$'
    [[ ${lines[-1]} =~ offload\ could\ save\ at\ most.*Try\ --dpu-offload\.$ ]]
    report_has '.version == 1 and .inter_node_bytes == 2097152 and .offloaded_bytes == 0'
    report_has '.seconds_to_gain > 0 and .seconds_to_gain < .seconds'
    assert_equal "$(daemon_pids node2-bf)" ''
  }
  for_each_mpi check
  sandbox service node1-bf start agent
}

@test "advise says why it cannot help, with true reasons, and sees calls that are never offloaded" {
  MPI=mpich PMI=--mpi=pmi2
  mpi_cases '-N2 --dpu-offload=advise' 2 nothing_to_overlap
  assert_output 'no gain from offload: 9[0-9]% of the bytes between nodes are in blocking collectives'
  assert_output 'MPI_Alltoall +host +2 +smaller than min-size$'
  assert_output 'MPI_Alltoall +host +2 +blocking, and blocking=off$'
  assert_output 'MPI_Scan +2 +1 KiB +1 KiB '
  assert_output 'MPI_Put +2 +8 KiB +4 KiB '
  for call in Get_accumulate Rput Rget Raccumulate Rget_accumulate; do
    assert_output "MPI_$call +2 +128 B +64 B "
  done
  for call in Fetch_and_op Compare_and_swap; do assert_output "MPI_$call +2 +8 B +4 B "; done
  for call in Win_lock_all Win_unlock_all; do assert_output "MPI_$call +2 +0 B "; done
  refute_output 'not counted'
  mpi_cases '-N1 --dpu-offload=advise' 2 idle_between_post_and_wait
  assert_output 'no gain from offload: all ranks run on one node'
}

@test "advise promises nothing for large receives whose messages would stay on the host" {
  MPI=mpich PMI=--mpi=pmi2
  mpi_cases '-N2 --dpu-offload=advise' 2 synchronous_to_a_window
  assert_output 'no gain from offload: [0-9]+% of the bytes between nodes stay on the hosts: synchronous'
  assert_output 'What it receives stays on the host'
  refute_output '[Tt]ry --dpu-offload'
}

@test "advise counts partitioned sends and persistent scans at each start" {
  MPI=mpich PMI=--mpi=pmi2
  mpi_cases '-N2 --dpu-offload=advise' 2 partitions_and_scans
  assert_output 'MPI_Psend_init +3 +12 KiB +4 KiB '
  assert_output 'MPI_Precv_init +3 +0 B '
  assert_output 'MPI_Scan_init +6 +3 KiB +1 KiB '
  assert_output 'MPI_Exscan_init +6 +1.5 KiB +512 B '
}

@test "advise names the traffic that it cannot count" {
  check() {
    mpi_cases '-N2 --dpu-offload=advise' 2 uncountable_traffic
    assert_output '^dpu-offload: not counted: the bytes of MPI-IO$'
    assert_output '^dpu-offload: not counted: the bytes of MPI_Allgather, MPI_Sendrecv on an inter-comm'
    refute_output 'no data'
  }
  for_each_mpi check
}

@test "advise names the lines that lose most, and calls a function the same in both tables" {
  line_of() { grep -n "^  $1(" "$REPO/tests/mpi/lose_time.c" | cut -d : -f 1; }
  check() {
    run -0 user srun "$PMI" -N2 --dpu-offload=advise,report-file=report.json "lose_time.$MPI"
    assert_output "MPI_Waitall for MPI_Irecv in exchange_halos \(lose_time.c:$(line_of MPI_Waitall)\) loses .*, with a window of"
    assert_output "MPI_Allgatherv in share_results \(lose_time.c:$(line_of MPI_Allgatherv)\) loses .*, with no window"
    assert_output 'Use MPI_Iallgatherv, and compute before the wait'
    assert_lines 2 '^dpu-offload:   MPI_Issend  '
    report_has '.call_sites[] | select(.caller == "exchange_halos" and .function == "MPI_Waitall").window_seconds >= 0.2'
    report_has '.complete and .predicted_seconds_to_gain == null'
    # Past the MPI's Fortran bindings.
    run -0 user srun "$PMI" -N2 --dpu-offload=advise,report-file=report.json "use_mpi_f08.$MPI"
    report_has '[.call_sites[].caller] | unique == ["MAIN__"]'
  }
  for_each_mpi check
}

@test "a job that is killed leaves the report of all its ranks, under a name with Slurm's fields" {
  need_pmix
  job=$(submit -N2 --job-name='../a/%j' --wrap \
    'srun --mpi=pmix --dpu-offload=advise,report-file=%x-%j.%s.json lose_time.openmpi stall')
  file="$SHARE/_._a_%j-$job.0.json"
  has() { jq -e "$1" "$file"; }
  wait_until 60 has '.inter_node_bytes == 4 * 1024 * 1024 and any(.functions[]; .ranks_inside == 1 and .function == "MPI_Recv")'
  # It stays fresh, although neither rank enters the MPI again.
  wait_until 60 has ".seconds > $(has .seconds)"
  user scancel "$job"
  finish "$job" CANCELLED
  has '.complete == false and .counted_ranks == 2 and .call_sites[0].line > 0'
}

@test "with the site's profile advise predicts the gain, also that of a blocking call" {
  MPI=mpich PMI=--mpi=pmi2
  row() { printf '[[times]]\nkind = "%s"\nbytes = 1048576\nhost_alone_ns = %d\ndpu_alone_ns = %d\nhost_beside_ns = %d\ndpu_beside_ns = %d\n' "$@"; }
  { echo 'version = 1' && row send 1000000 1000000 2000000 1000000 && row allgatherv 4000000 1000000 8000000 4000000; } |
    install -m 644 /dev/stdin "$SHARE/profile.toml"
  for node in node1 node2; do
    edit $node /etc/dpu-offload/site.toml "/^version/a defaults.profile = \"$SHARE/profile.toml\""
  done
  run -0 user srun "$PMI" -N2 --dpu-offload=advise,report-file=report.json "lose_time.$MPI" standard
  assert_output "The site's profile predicts .* Try .*--dpu-offload=blocking=on\\.\$"
  # The rest of each wait is for a late rank.
  report_has '[.predicted_seconds_to_gain, .predicted_seconds_to_gain_blocking] == [0.001, 0.003]'
  run -0 user srun "$PMI" -N2 --dpu-offload=advise,report-file=report.json "lose_time.$MPI"
  report_has '[.predicted_seconds_to_gain, .predicted_seconds_to_gain_blocking] == [0, 0.003]'
}

@test "a job that asked and offloaded nothing is told so, and a file that cannot be written is named" {
  MPI=mpich PMI=--mpi=pmi2
  mpi_cases '-N2 --dpu-offload' 2 nothing_to_overlap
  assert_lines 1 '^dpu-offload: '
  assert_output '^dpu-offload: nothing was offloaded in this run'
  mpi_cases '-N2 --dpu-offload=report-file=/no/such/file' 2 exchange
  assert_lines 1 '^dpu-offload: '
  assert_output '^dpu-offload: cannot write the report to /no/such/file: .*no such file'
}

@test "default=advise is silent, and usage sums its records by program and user" {
  need_pmix
  user cp "$PREFIX/tests/bin/mpi_cases.openmpi" solver
  for name in alice alice bob; do
    run -0 user --user $name srun --mpi=pmix -N2 ./solver idle_between_post_and_wait
    assert_equal "$output" 'idle_between_post_and_wait: ok on 2 ranks'
  done
  user srun --mpi=pmix -N2 /usr/bin/python3 -u "$PREFIX/tests/bin/mpi4py_exchange.py"
  sums_are_right() {
    on node1 dpu-offload usage | grep '^mpi4py_exchange.py  *alice ' || return
    assert_equal "$(on node1 dpu-offload usage --json |
      jq -c '[.usage[] | select(.program == "solver") | [.user, .runs, .inter_node_bytes, .seconds_to_gain > 0]] | sort')" \
      '[["alice",2,4194304,true],["bob",1,2097152,true]]'
  }
  wait_until 20 sums_are_right
  run -0 on node1 dpu-offload usage
  assert_output '^solver +alice +2 +2 +[0-9.]+ s +0 B +2 +4 MiB +[0-9.]+ s$'
  run -0 on login dpu-offload usage --hosts 'node[1-2]'
  assert_output '^solver +bob +1 +1 '
}

@test "usage reads the first release's records, and names a line that is none" {
  printf '%s\r\n' '{"version":1,"job":7,"user":"alice","uid":61001,"node":"node1","dpus":["node1-bf"],"services":["builtin"],"start":"2030-01-31T12:00:00.000Z","end":"2030-01-31T12:00:01.000Z","operations":1,"bytes":4096,"network_bytes":2048,"cpu_seconds":0.01,"failures":0}' \
    '' '{"job":' >"$SHARE/old.jsonl"
  run -1 user dpu-offload usage old.jsonl
  assert_output '^\(unknown\) +alice +1 +0 +0.0 s +2 KiB +0 +- +-$'
  assert_output '^dpu-offload: old.jsonl:3: '
}

@test "report-file lets a library end MPI while it is being unloaded" {
  run -0 user srun --mpi=pmi2 -N2 --dpu-offload=advise,report-file=unloaded.json python3 -c '
import _ctypes, ctypes, sys
library = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
library.begin()
_ctypes.dlclose(library._handle)' "$PREFIX/tests/bin/owns_mpi.mpich.so"
  assert_output 'MPI_Barrier in end'
  run -0 user jq -e .complete unloaded.json
}
