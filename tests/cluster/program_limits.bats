#!/usr/bin/env bats
# What a site decides about users' programs, on DPUs that give each job a uid of its own.

load helpers

setup_file() {
  cluster_up --nodes 1 --dpus-per-host 2 --user-programs --agent 'agent.run_as = "range"' \
    --agent 'programs.memory = "64M"' --agent 'programs.processes = 24' --agent 'programs.cores = 1' \
    --agent 'programs.groups = ["ubuntu"]' --agent 'agent.uid_range = "60300-60399"'
}

on_dpu() { run user srun --dpu-offload dpu-offload exec -- bash -c "$1"; }

# set_agent SED_SCRIPT: until `reset_agent`.
set_agent() { edit node1-bf /etc/dpu-offload/agent.toml "$1" && sandbox service node1-bf restart agent; }
reset_agent() { assert_clean && undo_edits && sandbox service node1-bf restart agent; }

@test "it is off until site and DPU both turn it on, and a refusal names the key" {
  edit node1 /etc/dpu-offload/site.toml '/user_programs/d'
  on_dpu true
  assert_failure
  assert_output 'policy.user_programs = true in site.toml'
  run user srun --dpu-run=true echo ran
  assert_failure
  assert_output '^dpu-offload: node1: --dpu-run: .*policy.user_programs = true in site.toml'

  edit node1 /etc/dpu-offload/site.toml '/^version/a policy.user_programs = ["nonesuch", "bob"]'
  on_dpu true
  assert_output 'policy.user_programs in site.toml .* members of nonesuch, bob'
  run -0 user --user bob srun --dpu-offload --dpu-run=true dpu-offload exec -- true
  edit node1 /etc/dpu-offload/site.toml '/^version/a policy.allowed_partitions = ["other"]'
  run user --user bob srun --dpu-run=true true
  assert_output 'policy.allowed_partitions in site.toml allows the DPUs only in other, not in main'
  run -0 user --user bob srun --partition=other --dpu-run=true true
  undo_edits

  set_agent '/user_programs/d'
  on_dpu true
  assert_failure
  assert_output 'node1-bf: .*agent.user_programs = true in its agent.toml'
  reset_agent
}

@test "a program is not root, and sees neither the key nor another job" {
  job=$(submit --dpu-offload --wrap "dpu-offload exec -- sh -c 'echo x | tee private /tmp/private /dev/shm/private
    ipcmk -M 4096; setsid sleep 600 >/dev/null 2>&1 &' && ./gate $(gate_name)")
  reach "$(gate_name)"
  on_dpu 'id; cat /etc/dpu-offload/host.key /proc/1/environ /proc/$PPID/environ; kill -0 1
    find /run /tmp /dev/shm -name private -o -name agent.sock; ps -eo args=; ipcs -m; grep NoNewPrivs /proc/self/status'
  assert_output '^uid=603[0-9]{2}\(alice\) .*1000\(ubuntu\)'
  assert_lines 3 '^cat: .*Permission denied'
  assert_output 'kill: .*not permitted'
  refute_output '^/.*/(private|agent.sock)$|^sleep|^[^ ]*dpu-offload-daemon|^0x'
  assert_output '^NoNewPrivs:.1'

  run -125 user --user bob --node node1 env "SLURM_JOB_ID=$job" dpu-offload exec -- cat private
  assert_output "no job $job of yours"
  end_idle_job "$job"
  assert_equal "$(on node1-bf find /tmp /dev/shm /run -name private)" ''
}

@test "memory, processes and cores are limited" {
  on_dpu 'for i in 1 2 3 4; do python3 -c "import time; x = b\"x\" * (25 << 20); time.sleep(600)" & done; wait -n'
  assert_equal "$status" 137
  assert_output "node1-bf: a process was killed because the job's programs used over 64.* programs.memory"
  on_dpu 'exec python3 -c "
import os, time
for made in range(100):
    try:
        os.fork() or time.sleep(600)
    except OSError:
        print(made, flush=True)
        os.killpg(0, 9)"'
  assert_output '^2[0-3]$'
  on_dpu 'nproc; taskset -pc 0-1023 $$ >/dev/null; while (($(nproc) > 1)); do sleep 0.1; done; echo back'
  assert_equal "$output" $'1\nback'
}

@test "programs show in status, the accounting and the metrics" {
  metric() { on node1-bf sed -n "s/^dpu_offload_$1 //p" /run/dpu-offload-agent/metrics.prom; }
  has_metric() { assert_equal "$(metric "$1")" "$2"; }
  local before
  wait_until 10 has_metric program_jobs 0
  before=$(metric program_cpu_seconds_total)
  job=$(submit --dpu-offload --wrap "dpu-offload exec -- python3 -c 'import time
while time.process_time() < 0.3: pass'; dpu-offload exec -- setsid -f sleep 600 >/dev/null 2>&1; ./gate $(gate_name)")
  reach "$(gate_name)"
  run -0 user --node node1 dpu-offload status
  assert_lines 1 "^node1-bf +$job +alice +user-programs +running +1 "
  refute_output 'bf2.*user-programs'
  wait_until 10 has_metric program_processes 1
  has_metric program_jobs 1
  end_idle_job "$job"
  wait_until 10 has_metric program_jobs 0
  jq -en "$(metric program_cpu_seconds_total) - $before >= 0.28"
  wait_until 30 job_is_accounted "$job"
  job_records "$job" | jq -e '.dpu_programs == 2 and .dpu_program_cpu_seconds >= 0.28 and
    .cpu_seconds >= .dpu_program_cpu_seconds and .services == ["builtin", "user-programs"] and .failures == 0'
}

@test "with two DPUs in a host each runs one, and tasks are spread over them" {
  run -0 user srun -n2 --label --dpu-run='sh -c "echo {index} >{dpu}"' --dpu-ready=port sh -c \
    'echo $DPU_OFFLOAD_DPU $DPU_OFFLOAD_INDEX $(dpu-offload exec -- hostname) $(dpu-offload exec --dpu node1-bf2 -- hostname)'
  assert_equal "$(sort <<<"$output")" $'0: node1-bf 0 node1-bf node1-bf2\n1: node1-bf2 1 node1-bf2 node1-bf2'
  assert_equal "$(cd "$SHARE/dpu-$(last_job)" && grep -r . . | LC_ALL=C sort | xargs)" \
    './node1-bf/node1-bf:0 ./node1-bf2/node1-bf2:1'
}

@test "a program never shares a DPU with another user's exported memory" {
  exports() { sandbox ps node1-bf | awk '/--avoid-staging/ { n++ } END { print n + 0 }'; }
  set_agent '/^version/a daemon.staging = "avoid"'
  job=$(idle_job)
  assert_equal "$(exports)" 1
  run -125 user --user bob srun --dpu-run=true true
  assert_output "node1-bf: job $job of another user has opened its memory to this DPU"
  run -0 user srun --dpu-run=true true
  end_idle_job "$job"
  assert_clean

  user --user bob srun --dpu-run='sleep 600' ./gate first 3>&- &
  reach first
  job=$(idle_job)
  has_daemons node1-bf 1
  assert_equal "$(exports)" 0
  release first
  wait $!
  end_idle_job "$job"
  reset_agent
}

@test "where the DPU has the user's account and folder, programs run there and nothing is copied" {
  cluster_up --nodes 1 --dpus-in-slurm --user-programs
  script here <<<'pwd; ls -A "$HOME"; touch made-in-place'
  run -0 user srun -w node1 --dpu-run=./here --dpu-ready=port dpu-offload exec --copy gate -- pwd
  assert_equal "$(sort <<<"$output")" "$SHARE"$'\n'"node1-bf: $SHARE"
  test -e "$SHARE/made-in-place"
  on node1 install -D "$SHARE/here" /var/spool/own/here
  on node1-bf mkdir -m 777 /var/spool/own
  run -0 user srun -w node1 --chdir=/var/spool/own --dpu-run=./here --dpu-ready=port --dpu-results=none true
  assert_equal "$output" $'node1-bf: /run/dpu-offload-agent/job\nnode1-bf: here'
}
