#!/usr/bin/env bats
# Hosts with several DPUs, and DPUs that are Slurm nodes.
# transports: agent ssh

load helpers

@test "ranks spread evenly over two DPUs with two processes each" {
  DEFAULT_FENCE=1 cluster_up --dpus-per-host 2
  job=$(submit -N2 --ntasks-per-node=4 --dpu-offload=procs=2 --wrap 'srun --mpi=pmix probe.openmpi &&
    srun sh -c "echo \$DPU_OFFLOAD_SERVER_ADDR \$DPU_OFFLOAD_SERVER_PORT" | sort -u | wc -l &&
    ./gate spread')
  reach spread
  for dpu in $(sandbox nodes dpus); do has_daemons "$dpu" 2; done
  run -0 on node2 dpu-offload status --json
  assert_equal "$(jq -c '[.instances[] | [.dpu, .operations]] | sort' <<<"$output")" \
    '[["node2-bf",2],["node2-bf2",2]]'
  release spread
  finish "$job"
  assert_ranks 8
  assert_output '^8$'
  assert_probed "$job" '' 8 8
}

@test "a rank learns which card its DPU is, and its address where the site gives one" {
  DEFAULT_FENCE=1 cluster_up --dpus-per-host 2
  on node2 tee -a /etc/dpu-offload/site.toml <<<'pci = ["0000:d8:00.0", "0000:3b:00.0"]'
  run -0 user srun -N2 --ntasks-per-node=2 --dpu-offload own_card
  assert_output "^node1-bf: card 1 of 2, at ''$"
  assert_output "^node1-bf2: card 2 of 2, at ''$"
  assert_output "^node2-bf: card 1 of 2, at '0000:d8:00.0'$"
  assert_output "^node2-bf2: card 2 of 2, at '0000:3b:00.0'$"
}

@test "by default the processes follow the node's ranks and the DPU's cores, whatever else runs" {
  DEFAULT_FENCE=1 cluster_up --site 'policy.max_procs = 2' --slurm-conf PrologFlags=Alloc
  cores=$(on node1-bf hwloc-calc --number-of core "$(on node1-bf hwloc-bind --get)")
  processes=$((cores > 1 ? 2 : 1))
  ports_used() { user srun -N1 -w node1 "-n$1" --dpu-offload printenv DPU_OFFLOAD_SERVER_PORT | sort -u | wc -l; }
  job=$(submit -N1 -w node1 -n1 --dpu-offload --wrap './gate single')
  reach single
  has_daemons node1-bf 1
  release single
  finish "$job"
  wait_until 30 has_daemons node1-bf 0
  assert_equal "$(ports_used 4)" "$processes"
  wait_until 30 has_daemons node1-bf 0

  job=$(submit -N2 --ntasks-per-node=4 --dpu-offload=when=always --wrap \
    './gate early && srun -n2 --ntasks-per-node=1 true && srun --mpi=pmix mpi_cases.openmpi many_float_sums && ./gate sized')
  reach early
  wait_until 30 has_daemons node2-bf 1 # the prolog's
  on login kill -KILL "$(launcher_pid node2)"
  release early
  reach sized
  for dpu in node1-bf node2-bf; do has_daemons "$dpu" "$processes"; done
  assert_equal "$(ports_used 4)" "$processes"
  release sized
  finish "$job"
  assert_output '^many_float_sums: ok on 8 ranks$'
  wait_until 30 job_is_accounted "$job"
  assert_equal "$(job_records "$job" | jq .failures | xargs)" '0 0'

  for node in node1 node2; do edit $node /etc/slurm/plugstack.conf 's/$/ default=on/'; done
  job=$(submit -N2 --ntasks-per-node=4 --wrap 'srun --mpi=pmix probe.openmpi && ./gate unasked')
  reach unasked
  for dpu in node1-bf node2-bf; do has_daemons "$dpu" "$processes"; done
  release unasked
  finish "$job"
}

@test "an allocation holds the DPUs as Slurm nodes too" {
  DEFAULT_FENCE=1 cluster_up --dpus-in-slurm --slurm-conf PrologFlags=Alloc
  script mixed <<'EOF'
srun -N2 -n2 -w node1,node2 --mpi=pmix probe.openmpi &&
  srun -N2 -n2 -w node1-bf,node2-bf --dpu-offload=off hostname &&
  srun -N4 -n4 echo everywhere
EOF
  job=$(submit -p mixed -N4 --dpu-offload mixed)
  finish "$job"
  assert_ranks 2
  assert_lines 2 '^node[12]-bf$'
  assert_lines 4 '^everywhere$'
  assert_probed "$job" node1 1 2
  assert_probed "$job" node2 1 2
}
