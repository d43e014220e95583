#!/usr/bin/env bats
# The sample job scripts and configs.

load helpers

setup_file() {
  cluster_up --user-programs
  cp "$REPO"/contrib/examples/*.sbatch "$SHARE"
}

@test "basic.sbatch" {
  need_pmix
  job=$(submit basic.sbatch probe.openmpi)
  finish "$job"
  assert_ranks 2
  assert_output '^dpu-offload: .*[Ii]alltoall'
  assert_probed "$job" '' 2 2
}

@test "compare.sbatch" {
  need_pmix
  job=$(submit compare.sbatch probe.openmpi)
  finish "$job"
  assert_ranks 2 2
  assert_lines 2 '^(on the hosts|with the DPUs): [0-9.]+ s$'
  assert_probed "$job" '' 2 2
}

@test "mpirun.sbatch" {
  job=$(submit --export=ALL,MPIRUN=mpirun.openmpi mpirun.sbatch probe.openmpi)
  finish "$job"
  assert_ranks 4
  assert_probed "$job" '' 4 4
}

@test "every sample site config passes config check" {
  samples=("$REPO"/config/samples/site*.toml)
  for sample in "${samples[@]}"; do
    cp "$sample" "$SHARE/sample.toml"
    run -0 user dpu-offload config check sample.toml
  done
}

@test "the latency example runs as its first lines say, and the DPUs' tables come back" {
  cp "$REPO/contrib/examples/latency/latency.c" "$SHARE"
  sed -n 's|^//   ||p' "$SHARE/latency.c" | script steps
  run -0 user bash -e steps
  assert_lines 2 '^node([12])-bf: measured the channel to node\1$'
  assert_lines 12 '^(polling|sleeping),[0-9]+,[0-9.]+,[0-9.]+$'
}
