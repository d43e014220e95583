#!/usr/bin/env bats
# The recipes, as a site takes them. Stand-ins play the stacks, and what they are given is held to
# the formats in these sources:
#
# urom                 contrib/doca_urom_ucc_plugin/DOCA_UROM_README.md in github.com/openucx/ucc at
#                      8263de4, and excerpts of docs.nvidia.com/doca/sdk/doca-urom/ and
#                      docs.nvidia.com/doca/archive/2-10-0/doca-urom-service-guide/
# mvapich2-dpu         sbatchDPU.sh in github.com/sdpb/Incompact3d-non-blocking, and src/pm/mpirun/
#                      of MVAPICH2 2.3.7-1. We found neither MVAPICH2-DPU's source nor its guide.
# odos                 doca-omp-service.c in github.com/openucx/ODOS at 3d63366, code/odos-mpi/ in
#                      github.com/gt-crnch-rg/smartnic-tutorial-sc25 at 26406ab, and
#                      github.com/gt-crnch-rg/MPI-ODOS-Scripts at 8e4633b. The logs of the SC23
#                      tutorial lack the line that the recipe waits for.
# dpu_offload_service  its RUN.md and contrib/dpu_utils.sh at 1e0512c

load helpers

# stand_in NAME SCRIPT: a program where the recipe expects it, on each DPU.
stand_in() {
  local node
  for node in node{1,2}-bf; do
    on "$node" install /dev/stdin "/usr/local/bin/$1" <<<"#!/bin/bash"$'\n'"$2"
  done
}

setup_file() {
  local node
  DEFAULT_FENCE=1 cluster_up --user-programs --site 'recipes = ["urom", "mvapich2-dpu", "odos", "dpu_offload_service"]'
  for node in node1 node2; do
    on "$node" tee -a /etc/dpu-offload/site.toml <<<'pci = "04:00.0"'
    on "$node-bf" mount -t tmpfs -o mode=755 programs /usr/local/bin
    # The line that each recipe gives for it.
    sed -n 's/^# *agent.toml: *//p' "$REPO"/config/recipes/*.toml | on "$node-bf" tee -a /etc/dpu-offload/agent.toml
    signal HUP "$node-bf" dpu-offload-agent
  done >/dev/null
  stand_in doca_urom_daemon 'echo "$* $UROM_PLUGIN_PATH $UCX_TLS"; exec sleep 600'
  # Like the real one, it prints through a buffer and never flushes.
  stand_in doca-omp-service "exec perl -e 'print qq([server] server name: omp_test\\n); sleep 600'"
  stand_in job_persistent_dpu_daemon "exec $PREFIX/tests/bin/v1_stand_in \"\$@\""
}

@test "urom: the ranks get a service file with a line for each pair" {
  script rank <<'EOF'
echo "$OMPI_MCA_coll_ucc_enable $OMPI_MCA_coll_ucc_priority $OMPI_MCA_coll_ucc_cls"
while read -r host type dpu pci devices; do
  echo "$host|$type|$(getent hosts "$dpu" | awk '{ print $2 }')|$pci|$devices"
done <"$DOCA_UROM_SERVICE_FILE"
EOF
  job=$(submit -N2 --dpu-offload=service=urom,procs=2 --wrap "srun ./rank && ./gate $(gate_name)")
  reach "$(gate_name)"
  wait_until 10 user --node node1 sh -c "dpu-offload logs $job | grep rc_x"
  end_idle_job "$job"
  assert_lines 2 '^1 100 doca_urom,basic$'
  for node in node1 node2; do assert_lines 2 "^$node\|dpu\|$node-bf\|0000:04:00.0\|mlx5_0:1\$"; done
  run -0 user --node node1 dpu-offload logs "$job"
  assert_lines 1 '^node1-bf: -l 40 --sdk-log-level 40 /usr/local/lib/ucc/doca_plugins rc_x,tcp$'
}

@test "mvapich2-dpu: a batch script gets both files, and nothing starts on the DPUs" {
  job=$(submit -N2 -n3 --dpu-offload=service=mvapich2-dpu --wrap \
    'cat $DPU_OFFLOAD_HOSTFILE $DPU_OFFLOAD_DPUFILE; srun -N1 -n1 -w node2 cat $DPU_OFFLOAD_HOSTFILE
     echo "$MV2_USE_DPU [$LD_PRELOAD] $(dpu-offload status --json | jq ".instances | length")"')
  finish "$job"
  assert_equal "$(xargs <<<"$output")" 'node1:2 node2:1 node1-bf node2-bf node1:2 node2:1 1 [] 0'
}

@test "mvapich2-dpu: dpu-offload-rsh reaches each line of both files, as mpirun_rsh would ssh" {
  job=$(submit -N2 --dpu-offload=service=mvapich2-dpu --wrap \
    'for name in $(cut -d : -f 1 $DPU_OFFLOAD_HOSTFILE $DPU_OFFLOAD_DPUFILE); do
       dpu-offload-rsh -q $name "cd /; /usr/bin/env hostname"
     done')
  finish "$job"
  assert_equal "$(xargs <<<"$output")" 'node1 node2 node1-bf node2-bf'
}

@test "odos: tasks wait for its line, and a second job is told who has the DPU" {
  job=$(idle_job -w node1 --dpu-offload=service=odos)
  run -0 user --node node1 dpu-offload logs "$job"
  assert_lines 1 '^node1-bf: \[server\] server name: omp_test$'
  run user --user bob srun -w node1 --dpu-offload=service=odos true
  assert_failure
  assert_output "service odos serves one job at a time, and job $job is using it"
  end_idle_job "$job"
}

@test "dpu_offload_service: its clients are served while the built-in daemon offloads MPI" {
  run -0 user srun -N2 --mpi=pmi2 --dpu-offload=service=dpu_offload_service+builtin,when=always \
    sh -c 'v1_stand_in client && probe.mpich'
  assert_lines 2 '^node([12]) is served by [01] of 2 on node\1-bf'
  assert_ranks 2
  assert_probed "$(last_job)" '' 2 2
}

@test "doctor passes them all, and a site's own recipe is read again when it changes" {
  edit node1 /etc/dpu-offload/site.toml '/^pci/d' # there is no such card
  run -0 on node1 dpu-offload doctor
  assert_lines 4 '^  ok +service '

  edit node1 /etc/dpu-offload/site.toml 's|"odos"|"/etc/dpu-offload/own.toml"|'
  for word in first second; do
    printf '%s\n' 'version = 1' "service.own.rank_environment.WORD = '$word on {dpu}'" |
      on node1 tee /etc/dpu-offload/own.toml >/dev/null
    run -0 user srun -w node1 --dpu-offload=service=own printenv WORD
    assert_equal "$output" "$word on node1-bf"
  done
}
