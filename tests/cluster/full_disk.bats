#!/usr/bin/env bats
# A log disk that fills up in the middle of a line costs that line, and no other.

load helpers

setup_file() { cluster_up --nodes 1; }

readonly logs=/var/log/dpu-offload

run_job() {
  user srun --dpu-offload true
  job=$(last_job)
  wait_until 30 job_is_accounted "$job"
}

# nearly_fill FILE: adds a line of blanks, up to 20 bytes before the end of a page.
nearly_fill() {
  on node1 bash -c 'printf "%*s\n" $((2 * $1 - $(stat -c %s "$0") % $1 - 21)) "" >>"$0"' "$1" "$(getconf PAGESIZE)"
}

accounted_jobs() { on node1 jq .job $logs/accounting.jsonl | xargs; }

@test "the records and log lines before and after it are whole" {
  on node1 mkdir $logs
  mount_over node1 $logs -t tmpfs -o size=1m small
  run_job
  first=$job
  nearly_fill $logs/accounting.jsonl
  nearly_fill $logs/launcher.log
  refute on node1 dd if=/dev/zero of=$logs/fill bs=4k status=none
  run_job
  on node1 rm $logs/fill
  run_job
  assert_equal "$(accounted_jobs)" "$first $job"
  run -0 on node1 dpu-offload usage
  run -0 on node1 cat $logs/launcher.log
  assert_output "^dpu-offload: [^ ]+ info job: job $job: .* is ready\$"
  refute_output '.dpu-offload: 2'
  end_launcher node1
}

@test "a record starts a line of its own after half a line that is there already" {
  run_job
  on node1 truncate --size -30 $logs/accounting.jsonl
  run_job
  assert_equal "$(on node1 tail -n 1 $logs/accounting.jsonl | jq .job)" "$job"
}
