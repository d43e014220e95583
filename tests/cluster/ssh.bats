#!/usr/bin/env bats
# What only the ssh transport has. `contrib/run-tests ssh` runs the general tests over it too.

load helpers

setup_file() { DEFAULT_FENCE=1 cluster_up --transport ssh --nodes 3; }

logins() { on "$1" grep -c 'Accepted publickey' /var/log/sshd.log || true; }

@test "no agent runs until a job needs one, and later jobs reuse its connection" {
  assert_equal "$(pids node1-bf dpu-offload-agent)" ''
  for _ in 1 2 3; do
    run -0 user srun -w node1 -n2 --mpi=pmix --dpu-offload=when=always probe.openmpi
    assert_probed "$(last_job)" node1 2 2
  done
  assert_equal "$(logins node1-bf)" 1
}

@test "a DPU with another host key, or an unknown one, is refused" {
  for damage in 'echo "node2-bf $(cat ssh_key.pub)" >known_hosts' ': >known_hosts'; do
    on node2 sh -c "cd /etc/dpu-offload && $damage"
    run user srun -w node2 --dpu-offload true
    assert_failure
    assert_output 'dpu-offload: node2: .*node2-bf'
    assert_output '[Hh]ost key'
  done
  assert_equal "$(logins node2-bf)" 0
}

@test "a refused login fails the step with ssh's reason, and the next job tries again" {
  on node3-bf mv /etc/ssh/sandbox_authorized_keys /tmp/keys
  run user srun -w node3 --dpu-offload true
  assert_failure
  assert_output 'dpu-offload: node3: .*node3-bf'
  assert_output 'Permission denied'
  on node3-bf mv /tmp/keys /etc/ssh/sandbox_authorized_keys
  run -0 user srun -w node3 --dpu-offload true
}
