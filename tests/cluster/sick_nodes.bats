#!/usr/bin/env bats
# A node or DPU in a bad way fails the step clearly, drains nothing, and serves again once mended.
# transports: agent ssh

load helpers

setup_file() { DEFAULT_FENCE=1 cluster_up --nodes 2 --site 'launcher.timeout = 3' --agent 'agent.grace = 6'; }

# assert_step_fails REGEX: on node2, though node1's MPI rank waits for it.
assert_step_fails() {
  run user srun -N2 --mpi=pmix --dpu-offload probe.openmpi
  assert_failure
  assert_output "^dpu-offload: node2: $1"
  refute_output ': ok$'
}

assert_serves() {
  run -0 user srun -N2 --mpi=pmix --dpu-offload probe.openmpi
  assert_probed "$(last_job)" '' 2 2
}

@test "a DPU whose agent is down" {
  service=agent cause='\(node2-bf:7470\): connection refused'
  ! over_ssh || service=sshd cause='\(ssh to root@node2-bf:22\): ssh: .*Connection refused'
  sandbox service node2-bf stop $service
  assert_step_fails "cannot reach the agent on node2-bf $cause\\.\$"
  assert_output '^Ask an administrator to run `dpu-offload doctor` on node2, or use'

  job=$(submit -w node2 --dpu-offload --wrap 'echo the script ran')
  finish "$job" FAILED
  assert_output '^dpu-offload: node2: cannot reach the agent on node2-bf'
  refute_output 'the script ran'

  # Open MPI hides its proxies' output, so the message has to come through the ranks.
  job=$(submit -N2 --dpu-offload --wrap 'mpirun.openmpi -n 2 probe.openmpi')
  finish "$job" FAILED
  assert_output '^dpu-offload: .*node2: cannot reach the agent on node2-bf'

  run -0 user srun -w node2 -n3 --dpu-offload=mode=prefer,mpi=off true
  assert_lines 1 '^dpu-offload: node2: cannot reach .* Running without offload'
  sandbox service node2-bf start $service
  assert_serves
}

@test "a slow DPU is named after a bounded wait, and what it starts late is stopped" {
  freeze_agent node2
  assert_step_fails 'cannot reach the agent on node2-bf .*(answer|timed out)'
  signal CONT node2-bf dpu-offload-agent
  assert_serves
}

@test "a daemon that fails at start brings its last lines" {
  on node2-bf sh -c 'printf "#!/bin/sh\necho no such device >&2; exit 3\n" >/tmp/broken; chmod 755 /tmp/broken'
  mount_over node2-bf "$PREFIX/bin/dpu-offload-daemon" --bind /tmp/broken
  assert_step_fails 'cannot start the daemons on node2-bf: daemon [0-9]+ exited with status 3\. Its last lines:'
  assert_output '^  no such device'
}

@test "a crash is explained when a task fails, and the job's next step gets new daemons" {
  job=$(submit -w node2 -n2 --dpu-offload=when=always \
    --wrap "srun bash -c './gate $(gate_name); exit 1'; srun --mpi=pmix probe.openmpi")
  reach "$(gate_name)"
  daemon=$(daemon_pids node2-bf)
  signal SEGV node2-bf dpu-offload-daemon
  wait_until 30 refute on node2-bf test -e "/proc/$daemon" # it first prints a backtrace
  end_idle_job "$job"
  on node2-bf rm -f "/var/log/sanitizer/report.$daemon" # the crash was our doing
  assert_lines 1 'dpu-offload: node2: node2-bf: daemon [0-9]+ (was killed by signal|exited with)'
  assert_probed "$job" node2 2 2
  assert_equal "$(job_records "$job" | jq .failures)" 1
}

@test "an empty /run on host and DPU" {
  run -0 user srun -w node2 --dpu-offload true
  assert_clean
  # At one stroke, since the agent makes its folder again.
  on node2 mv /run/dpu-offload /run/gone
  on node2-bf mv /run/dpu-offload-agent /run/gone
  assert_serves
}

@test "a full /run fails only the jobs that need it; a full log disk fails none" {
  run -0 user srun -w node2 --dpu-offload true
  assert_clean
  mount_over node2 /run/dpu-offload/jobs -t tmpfs -o size=4k full
  on node2 fallocate -l 4k /run/dpu-offload/jobs/fill
  assert_step_fails 'cannot write /run/dpu-offload/jobs/.*no space left on device'
  run -0 user srun -N2 --mpi=pmix --dpu-offload=mode=prefer probe.openmpi
  assert_ranks 2
  undo_edits

  mount_over node2 /var/log/dpu-offload -t tmpfs -o size=4k,nr_inodes=1 full
  end_launcher node2
  run -0 user srun -N2 --mpi=pmix --dpu-offload probe.openmpi
  assert_probed "$(last_job)" node1 1 2
}

@test "a task that fails alone says why, and ends those beside it" {
  edit node2 /etc/slurm/plugstack.conf "\$a required $PREFIX/tests/lib/spank_hiding.so $PREFIX/lib/dpu-offload"
  run user srun -w node2 -n2 --dpu-offload sleep 300
  assert_failure
  assert_lines 1 '^dpu-offload: node2: the MPI interposer, .*, is missing'
}

@test "an epilog on a node that ran no prolog" {
  job=$(submit -N2 --dpu-offload --wrap true)
  finish "$job"
  assert_equal "$(job_records "$job" | jq -r .node)" node1
}

@test "a mistake in the plugstack line fails only the jobs that ask" {
  edit node2 /etc/slurm/plugstack.conf 's/$/ defualt=on/'
  run -0 user srun -N2 true
  assert_step_fails 'plugstack.conf gives the plugin "defualt=on"; valid: '
}
