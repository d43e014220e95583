#!/usr/bin/env bats

load ../cluster/helpers

@test "quickstart shows both runs side by side and cleans up" {
  run "$REPO/contrib/quickstart"
  assert_success
  assert_lines 6 '^(polling|sleeping),[0-9]+,'
  assert_lines 3 '^ +[0-9]+ KiB( +[0-9.]+){6}$'
  assert_output '^dpu-offload: .*[Ii]alltoall'
  assert_output "^PETSc's CG solver: [0-9.]+ s without, [0-9.]+ s with DPUs\$"
  DPUO_SANDBOX=quickstart run sandbox share
  assert_output 'no sandbox is up'
}
