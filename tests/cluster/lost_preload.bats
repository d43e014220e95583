#!/usr/bin/env bats
# A job that asked hears when its MPI program ran without the interposer, and only then.
# shellcheck disable=SC2317  # for_each_mpi calls the functions named check

load helpers
load helpers/mpi

setup_file() { cluster_up --nodes 2; }

readonly notice='dpu-offload: node1: "[a-z.]+" ran without the MPI interposer, so none of its MPI calls'
readonly replaced='something in the job replaced or removed LD_PRELOAD\.$'

is_noticed() { node_log node1 dpu-offload/launcher.log | grep -q "job $1: .* without the MPI interposer"; }

# run_until_noticed CMD: as a job's script. It ends with a probe, which is told when to stop.
run_until_noticed() {
  job=$(submit -N2 --dpu-offload --wrap "$1 seconds=120 until=\$SLURM_JOB_ID.enough")
  wait_until 60 is_noticed "$job"
  touch "$SHARE/$job.enough"
  finish "$job"
  assert_ranks 2
  assert_lines 1 'dpu-offload: '
  assert_offloaded "$job" 0 0
}

@test "a wrapper script that sets LD_PRELOAD" {
  script wrapper <<<'LD_PRELOAD=libm.so.6 "$@"; exit'
  check() {
    run_until_noticed "srun $PMI ./wrapper probe.$MPI"
    assert_output "$notice.*$replaced"
  }
  for_each_mpi check
}

@test "a program with file capabilities" {
  check() {
    on login cp "$PREFIX/tests/bin/probe.$MPI" "$SHARE/capable"
    setcap cap_ipc_lock+ep "$SHARE/capable"
    run_until_noticed "srun $PMI ./capable"
    assert_output "$notice.*has file capabilities"
  }
  for_each_mpi check
}

@test "ranks that mpirun starts without it" {
  need_pmix
  run_until_noticed 'mpirun.openmpi -n 2 env -u LD_PRELOAD probe.openmpi'
  assert_output "$notice.*$replaced"
  run_until_noticed 'mpirun.mpich -n 2 env -u LD_PRELOAD probe.mpich'
  assert_output "$notice.*$replaced"
}

@test "no word for a step that runs no MPI, even if it loads one" {
  script plain <<'END'
sleep 0.3 &
/usr/bin/python3 -c 'import ctypes, multiprocessing, threading, time
lock = multiprocessing.Lock()
ctypes.CDLL("libmpi.so.40")
threading.Thread(target=time.sleep, args=(1,)).start()' || exit
for _ in {1..10}; do ldd "$(command -v probe.mpich)" >/dev/null; done
END
  check() {
    run -0 user srun -N2 "$PMI" --dpu-offload env -u LD_PRELOAD ./plain
    assert_equal "$output" ''
  }
  for_each_mpi check
}

@test "no word for a program that has the interposer, or that was not to have it" {
  quiet() {
    run -0 user srun -N2 --mpi=pmi2 "$@" probe.mpich seconds=1
    assert_ranks 2
    refute_output 'dpu-offload: '
  }
  quiet --dpu-offload env -u LD_PRELOAD env LD_PRELOAD="$PREFIX/lib/dpu-offload/libdpu_offload_preload.so"
  assert_some_offloaded "$(last_job)"
  quiet --dpu-offload=mpi=off
  quiet --dpu-offload env -u LD_PRELOAD DPU_OFFLOAD_OPTIONS=off
  for node in node1 node2; do edit $node /etc/slurm/plugstack.conf 's/$/ default=on/'; done
  quiet env -u LD_PRELOAD
}
