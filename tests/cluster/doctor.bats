#!/usr/bin/env bats
# dpu-offload doctor.

load helpers

setup_file() {
  DEFAULT_FENCE=1 cluster_up --nodes 3 --slurm-conf PrologFlags=Alloc
  allow_ssh root root node1 node2
}

# assert_diagnosis CHECK TEXT ADVICE: node1 fails that check, in the long form and the brief one.
assert_diagnosis() {
  run -1 on node1 dpu-offload doctor
  output=$(grep -A1 "FAILED *$1 " <<<"$output")
  assert_output "$2"
  assert_output "^ {22}.*$3"
  run -1 on node1 dpu-offload doctor --brief
  assert_lines 1 .
  assert_output "^dpu-offload: node1: $1: .*$2"
  undo_edits
}

@test "a healthy host, with a real transfer that leaves nothing" {
  run -0 on node1 dpu-offload doctor
  for check in plugstack prolog slurm config name key agent; do assert_output "^  ok +$check "; done
  assert_output "node1-bf runs release [0-9.]+ on $(uname -m); this host runs [0-9.]+ on $(uname -m)"
  assert_output 'transfer +node1-bf: (direct|thread) memory path, [0-9.]+ [KMG]iB/s, UCX 1\.'
  for check in bluefield rdma memlock; do assert_output "^  (ok|warning) +$check "; done
  refute_output skipped
  is_clean
  run -0 on node1 dpu-offload doctor --brief
  assert_equal "$output" 'dpu-offload: node1: ok'
}

@test "faults of Slurm's set-up" {
  edit node1 /etc/slurm/plugstack.conf 's/^/#/'
  assert_diagnosis plugstack 'does not load the plugin' 'Add the line `required /'
  edit node1 /etc/slurm/plugstack.conf 's/^required/optional/'
  assert_diagnosis plugstack 'as optional' 'Write `required`'

  echo 'const unsigned plugin_version = 0x140b00;' | cc -shared -x c -o "$SHARE/spank_dpu_offload.so" -
  edit node1 /etc/slurm/plugstack.conf "s| /[^ ]*| $SHARE/spank_dpu_offload.so|"
  assert_diagnosis slurm 'built for Slurm 20.11, but slurmd is 2' 'Install the plugin'

  edit node1 /etc/slurm/slurm.conf '/^PrologFlags/d'
  run -0 on node1 dpu-offload doctor
  assert_output 'Set PrologFlags=Alloc'
}

@test "faults of the config, the key and the fabric" {
  edit node1 /etc/dpu-offload/site.toml 's/^dpus/dpu/'
  assert_diagnosis config 'site.toml:[0-9]+: unknown key "dpu"' 'Mend it'
  keep node1 /etc/dpu-offload/host.key
  on node1 chmod 644 /etc/dpu-offload/host.key
  assert_diagnosis key 'open to other users' 'key derive'
  keep node1 /etc/dpu-offload/host.key
  on node2 cat /etc/dpu-offload/host.key | on node1 tee /etc/dpu-offload/host.key >/dev/null
  assert_diagnosis agent 'refused the key' 'Copy /etc/dpu-offload/host.key to node1-bf'

  edit node1 /etc/dpu-offload/site.toml '$a control = "{dpu}"\nfabric = "{host}"'
  run -1 on node1 dpu-offload doctor
  assert_output 'FAILED +transfer .*cannot assign requested address'
  assert_output 'Check the fabric address'
}

@test "with fixed ports it transfers too, unless a job has them" {
  local ports='1a service.builtin = {rank_port = 7100, peer_port = 7200}'
  edit node1 /etc/dpu-offload/site.toml "$ports"
  run -0 on node1 dpu-offload doctor
  assert_output 'transfer +node1-bf: (direct|thread) memory path'
  job=$(idle_job -w node1)
  run -0 on node1 dpu-offload doctor
  assert_output "^  skipped +transfer +not run: .*job $job is using them"
  end_idle_job "$job"

  edit node1 /etc/dpu-offload/site.toml '$a control = "{dpu}"\nfabric = "{host}"'
  run -1 on node1 dpu-offload doctor
  assert_output 'FAILED +transfer .*cannot assign requested address'
}

@test "a full DPU is called that, and not a wrong address" {
  edit node3-bf /etc/dpu-offload/agent.toml 's/^agent.run_as.*/agent.uid_range = "60600-60600"/'
  sandbox service node3-bf restart agent
  job=$(idle_job -w node3)
  run -0 on node3 dpu-offload doctor
  assert_output '^  skipped +transfer +not run: .*every uid .* is in use'
  refute_output 'fabric'
  end_idle_job "$job"
  undo_edits
  sandbox service node3-bf restart agent
}

@test "a node that Slurm knows by another name" {
  local rename='s/^NodeName=node\[1-3\]/NodeName=c[1-3] NodeHostname=node[1-3]/'
  edit node1 /etc/slurm/slurm.conf "$rename"
  run -0 on node1 dpu-offload doctor
  assert_output '^  ok +name +Slurm calls this node c1, and its host name is node1$'
  edit node1 /etc/dpu-offload/site.toml '1a service.builtin = {rank_port = 7100, peer_port = 7200}'
  assert_diagnosis name 'with fixed ports no job here gets daemons' 'one name for both'
  edit node1 /etc/slurm/slurm.conf "$rename"
  edit node1 /etc/dpu-offload/site.toml 's/^hosts = .*/hosts = "c[1-3]"/'
  assert_diagnosis name 'host name is node1, which the site config lacks' 'List host names'
}

@test "the memlock limit is the one that ranks get" {
  on node1 prlimit --pid "$(pids node1 slurmd)" --memlock=65536:
  run -0 user srun -w node1 bash -c 'ulimit -l'
  assert_equal "$output" 64
  run -0 on node1 dpu-offload doctor
  assert_output 'memlock +ranks may lock only 64 KiB'
  sandbox service node1 restart slurmd
}

@test "a check that did not run says so, and why" {
  edit node1 /etc/dpu-offload/site.toml 's/^hosts = .*/hosts = "node[2-3]"/'
  run -0 on node1 dpu-offload doctor
  assert_lines 6 '^  skipped +[a-z]+ +not run: the site config gives this host no DPU$'
  run -0 on node1 dpu-offload doctor --brief
  assert_equal "$output" 'dpu-offload: node1: ok; not run: bluefield, rdma, memlock, key, agent'
  run -0 on node2 dpu-offload doctor --brief --json
  assert_equal "$(jq -c '.hosts[0].checks[-1] | [.check, .verdict]' <<<"$output")" '["transfer","skipped"]'
}

@test "an agent that hangs costs no more than the time-out" {
  signal STOP node1-bf dpu-offload-agent
  run -1 on node1 dpu-offload doctor --brief --timeout 3
  signal CONT node1-bf dpu-offload-agent
  assert_output '^dpu-offload: node1: agent: (.*node1-bf.*answer|not done after 3 s)'
}

@test "a host list: each host gets its own verdict" {
  sandbox service node2-bf stop agent
  run -1 on login dpu-offload doctor --brief 'node[1-3]'
  assert_lines 3 .
  assert_output '^dpu-offload: node1: ok$'
  assert_output '^dpu-offload: node2: agent: .*connection refused'
  assert_output '^dpu-offload: node3: ssh: .*Connection refused'
  sandbox service node2-bf start agent
  run -0 on login dpu-offload doctor --json node1,node2
  assert_equal "$(jq -c '[.hosts[] | [.host, .healthy, .checks[-1].check]]' <<<"$output")" \
    '[["node1",true,"peer"],["node2",true,"peer"]]'
}
