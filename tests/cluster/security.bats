#!/usr/bin/env bats
# Keys, accounts, and what a user cannot make root do.

load helpers

KEY=/etc/dpu-offload/host.key

setup_file() {
  DEFAULT_FENCE=1 cluster_up --nodes 2 --agent 'agent.run_as = "range"' --agent 'agent.uid_range = "1000-1003"'
}

assert_refused() {
  # A warm connection has proved its key once; a restarted agent asks again.
  sandbox service node1-bf restart agent
  run user srun -w node1 --dpu-offload true
  assert_failure
  assert_output "^dpu-offload: node1: cannot reach the agent on node1-bf .*$1"
  has_daemons node1-bf 0
}

variable_names() { on "$1" cut -z -d= -f1 "/proc/$2/environ" | xargs -0; }

@test "a wrong key, another host's key and no key are refused and logged" {
  keep node1 $KEY
  on node1 sh -c "dpu-offload key new /tmp/other && dpu-offload key derive /tmp/other node1 >$KEY"
  assert_refused 'it refused the key'
  on node2 cat $KEY | on node1 tee $KEY >/dev/null
  assert_refused 'it refused the key .*made for node2'
  run node_log node1-bf agent.log
  assert_output 'warning auth: refused [0-9.]+: host "node1" offered key "[0-9a-f]+", which is not in'

  on node1 rm $KEY
  assert_refused "no usable key: cannot read $KEY"
  run node_log node1 dpu-offload/launcher.log
  assert_output 'no usable key'
}

@test "a key file that others can read is refused on either side" {
  keep node1 $KEY
  on node1 chmod 644 $KEY
  assert_refused 'is open to other users'

  keep node2-bf $KEY
  on node2-bf chmod 640 $KEY
  run -1 on node2-bf dpu-offload-agent
  assert_output "^dpu-offload: $KEY is open to other users"
}

@test "keys rotate with no restart and no failed job" {
  keep node1 $KEY
  keep node1-bf $KEY
  new=$(on login sh -c 'dpu-offload key new /tmp/next && dpu-offload key derive /tmp/next node1')
  both=$new$'\n'$(on node1 cat $KEY)
  for change in "node1 $both" "node1-bf $both" "node1 $new" "node1-bf $new"; do
    on "${change%% *}" tee $KEY <<<"${change#* }" >/dev/null
    run -0 on node1 dpu-offload doctor --brief # makes a new connection
    run -0 user srun -w node1 --dpu-offload true
  done
}

@test "each job's daemon has a uid of its own that is no account, and is confined" {
  job=$(idle_job -w node1)
  root_job=$(on login sbatch --parsable --chdir "$SHARE" -o /dev/null -w node1 --dpu-offload --wrap './gate root')
  reach root
  # 1000 is the DPU's sudo account.
  uids=$(sandbox ps node1-bf | awk '$5 ~ /-daemon$/ && $3 > 1000 && $3 <= 1003 { print $3 }')
  assert_equal "$(sort -u <<<"$uids" | wc -l)" 2

  daemon=$(daemon_pids node1-bf | head -n 1)
  run -0 on node1-bf cat "/proc/$daemon"/{status,limits}
  assert_output '^NoNewPrivs:\s+1$'
  assert_output '^CapEff:\s+0+$'
  assert_output '^Groups:\s*$'
  assert_output '^Max core file size +0 +0 '
  [[ ${DPUO_PRESET:-} == ?san ]] || assert_output '^Max data size +2147483648 '
  expected='UCX_MEM_EVENTS GLIBC_TUNABLES PATH'
  ! compgen -G '/sys/class/infiniband/*' >/dev/null || expected='GLIBC_TUNABLES PATH'
  assert_equal "$(variable_names node1-bf "$daemon")" "$expected"
  cpus=$(on node1-bf hwloc-bind --get --pid "$daemon")
  assert_equal "$(on node1-bf hwloc-calc --number-of core "$cpus")" 1

  release root
  finish "$root_job"
  end_idle_job "$job"
}

@test "daemons under another uid than the ranks' still offload" {
  run -0 user srun -N2 --mpi=pmix --dpu-offload probe.openmpi
  assert_probed "$(last_job)" '' 2 2
}

@test "another user can neither read a job's secret, nor see or stop its daemons" {
  job=$(idle_job -w node1)
  folder=/run/dpu-offload/jobs/$job/builtin-pauto
  assert_equal "$(user --node node1 cat "$folder/secret" | wc -c)" 32
  for file in "$folder/secret" "$folder/record"; do
    run -1 user --user bob --node node1 cat "$file"
    assert_output 'Permission denied'
  done
  # Nor can its own user make the files grow until root's disks are full.
  for file in "$folder/secret" "/var/log/dpu-offload/jobs/$job.log"; do
    run -1 user --node node1 chmod 600 "$file"
    assert_output 'Operation not permitted'
  done
  run -0 user --user bob --node node1 dpu-offload status --json
  assert_equal "$(jq -c .instances <<<"$output")" '[]'

  # An EndJob message for this job.
  printf 'DPUO\x01\x00\x68\x00\x04\x00\x00\x00%b\x00\x00\x00' "\\x$(printf %02x "$job")" >"$SHARE/end"
  run -1 user --user bob --node node1 socat -u OPEN:end UNIX-CONNECT:/run/dpu-offload/launcher.sock
  assert_output 'Permission denied'
  run -0 user --user bob --node node1 bash -c \
    'socat -t 9 - UNIX-CONNECT:/run/dpu-offload/query.sock <end | tr -cd "[:print:]"'
  assert_output 'got type 104'
  has_daemons node1-bf 1
  end_idle_job "$job"
}

@test "junk and idle connections to the agent and the launcher disturb no job" {
  run -0 user srun -w node1 --dpu-offload true
  script pester <<'EOF'
for _ in {1..200}; do exec {idle}<>/dev/tcp/node1-bf/7470; done
for _ in {1..10}; do
  head -c 3000 /dev/urandom >/dev/tcp/node1-bf/7470
  head -c 3000 /dev/urandom | socat -u - UNIX-CONNECT:/run/dpu-offload/query.sock
  socat -u UNIX-CONNECT:/run/dpu-offload/query.sock /dev/null &
done 2>/dev/null
./gate pester
wait
EOF
  user --user bob --node node1 ./pester 3>&- &
  reach pester
  on node1 dpu-offload doctor --brief # makes a new connection
  user --node node1 dpu-offload status
  run -0 user srun -N2 --mpi=pmix --dpu-offload probe.openmpi
  assert_probed "$(last_job)" '' 2 2
  release pester
  wait $!
}

@test "the user's environment chooses nothing that root runs, opens or contacts" {
  end_launcher node1
  mkdir "$SHARE/trap"
  for name in dpu-offload squeue ssh; do script "trap/$name" <<<"touch $SHARE/trapped"; done
  printf 'version = 1\n[[nodes]]\nhosts = "node1"\ndpus = "node2-bf"\n' >"$SHARE/trap/site.toml"
  lies=(PATH="$SHARE/trap:/usr/bin" {SLURMD_NODENAME,SLURM_JOB_NODELIST,SLURM_NODELIST,HOSTNAME}"=node2"
    {SLURM_JOB_UID,SLURM_STEP_ID}"=0" {HWLOC_XMLFILE,OPENSSL_CONF,SLURM_CONF}"=$SHARE/trap/site.toml"
    OFFLOAD_CONFIG_FILE_PATH=/etc/shadow DPU_OFFLOAD_SERVER_ADDR=node2-bf UCX_LOG_FILE="$SHARE/trapped")
  script look <<<'echo "$DPU_OFFLOAD_LIST_DPUS $OFFLOAD_CONFIG_FILE_PATH"; ./gate "$1"'
  job=$(submit -w node1 --dpu-offload --export="ALL$(printf ,%s "${lies[@]}")" look "$(gate_name)")
  reach "$(gate_name)"
  assert_equal "$(variable_names node1 "$(launcher_pid node1)")" PATH
  has_daemons node2-bf 0
  end_idle_job "$job"
  assert_output "^node1-bf /run/dpu-offload/jobs/$job/builtin-pauto/endpoints.cfg\$"
  refute test -e "$SHARE/trapped"
}

@test "a task has the same descriptors with the option as without, even when it starts the launcher" {
  end_launcher node2
  # The option is the inner srun's alone, so slurmstepd and not the prolog starts the launcher.
  job=$(submit -w node2 --wrap 'srun ls -m /proc/self/fd; srun --dpu-offload ls -m /proc/self/fd')
  finish "$job"
  assert_lines 2 "^$(head -n 1 <<<"$output")\$"
}

@test "srun works under an LD_LIBRARY_PATH of broken libraries" {
  mkdir "$SHARE/foreign"
  for name in libstdc++.so.6 libfmt.so.{9,10} libtomlplusplus.so.3 libucp.so.0; do
    echo junk >"$SHARE/foreign/$name"
  done
  run -0 user env LD_LIBRARY_PATH="$SHARE/foreign" srun -w node1 --dpu-offload printenv DPU_OFFLOAD_LIST_DPUS
  assert_equal "$output" node1-bf
  run user env LD_LIBRARY_PATH="$SHARE/foreign" srun --dpu-offload=wrong true
  assert_output '^dpu-offload: bad --dpu-offload value'
}

@test "the plugin needs only libc, and imports and exports only what is listed" {
  [[ ${DPUO_PRESET:-} != ?san ]] || skip "a sanitizer brings its own library"
  plugin=$REPO/build/${DPUO_PRESET:-release}/lib/slurm/spank_dpu_offload.so
  needs=$(readelf -d "$plugin" | grep -E 'NEEDED|R(UN)?PATH' | grep -oP '\[\K[^]]+')
  assert_equal "$(grep -v '^ld-linux' <<<"$needs")" libc.so.6
  # What has a version comes from glibc, and a weak reference needs no definition.
  symbols=$(nm -D "$plugin" |
    awk '$NF !~ /@GLIBC_/ && $(NF - 1) != "w" { print ($1 == "U" ? "import" : "export"), $NF }')
  diff <(LC_ALL=C sort <<<"$symbols") "$BATS_TEST_DIRNAME/plugin_symbols.txt"
}

@test "a launcher that is started among a job's private mounts leaves them" {
  end_launcher node1
  run -0 on node1 unshare --mount dpu-offload launcher --detach # until it lets go of its output
  assert_equal "$(on node1 readlink "/proc/$(launcher_pid node1)/ns/mnt")" \
    "$(on node1 readlink /proc/self/ns/mnt)"
}
