#!/usr/bin/env bats
# transports: agent ssh
# --dpu-run in srun, sbatch and salloc.

load helpers

setup_file() {
  cluster_up --user-programs --agent 'programs.stop_time = 3' --agent 'programs.ready_time = 8' \
    --agent 'programs.pci = "03:00.0"'
  on node1 sh -c 'echo "pci = \"3b:00.0\"" >>/etc/dpu-offload/site.toml'
  # Answers with its DPU's name. On SIGTERM it takes a moment, and writes a file.
  script server <<'EOF'
trap 'sleep 0.3; echo "$*" >arguments; echo bye; exit 0' TERM
echo hello; echo grumble >&2
socat "TCP-LISTEN:$DPU_OFFLOAD_RUN_PORT,fork,reuseaddr" EXEC:hostname 2>/dev/null &
sleep 600 & wait
EOF
  script client <<<'echo "$(hostname) met $(socat -u "TCP:$DPU_OFFLOAD_RUN_ADDR:$DPU_OFFLOAD_RUN_PORT" -)"'
}

@test "srun: each node's tasks meet their program, whose output and files come back" {
  run -0 --separate-stderr user srun -N2 --ntasks-per-node=2 \
    --dpu-run='./server -p {port} -r {host_pci} {dpu_pci} {index} {host} {dpu} {address} "a  b" \$HOME;' ./client
  assert_lines 2 '^node1 met node1-bf$'
  assert_lines 2 '^node2 met node2-bf$'
  assert_lines 4 '^node[12]-bf: (hello|bye)$'
  assert_lines 8 .
  # shellcheck disable=SC2154  # bats sets it
  output=$stderr
  assert_lines 2 '^node[12]-bf: grumble$'
  assert_lines 1 '^dpu-offload: node2-bf: \{host_pci\} is "none"'
  job=$(last_job)
  cd "$SHARE/dpu-$job"
  assert_equal "$(find . -type f -uid 61001 -gid 61001 | sort | xargs)" './node1-bf/arguments ./node2-bf/arguments'
  output=$(<node1-bf/arguments)
  assert_output '^-p 24[0-9]{3} -r 0000:3b:00.0 0000:03:00.0 0 node1 node1-bf 10.77.2.1 a  b \$HOME;$'
  grep -q ' 1 node2 node2-bf ' node2-bf/arguments
  has_records() { assert_equal "$(job_records "$job" | jq -c '[.services, .dpu_programs]' | xargs)" '[[user-programs],1] [[user-programs],1]'; }
  wait_until 30 has_records
}

@test "sbatch: one program serves all steps and both mpiruns, beside a step's own" {
  script steps <<'EOF'
./client
echo "captured: $(srun -N1 -n1 -w node2 hostname)"
mkdir -p elsewhere && cd elsewhere && srun ../client
srun --dpu-run='echo own' --dpu-results=none true
export KEPT=yes
mpirun.mpich -n 2 -ppn 1 sh -c '[ $KEPT ] && ../client'
mpirun.openmpi -n 2 --map-by node ../client
EOF
  job=$(submit -N2 --dpu-run='./server {port}' --dpu-results=batch/results steps)
  finish "$job"
  assert_clean
  # srun may ask for a step before the controller has heard that the last one ended, and then says that it waited.
  output=$(grep -vE '^srun: (Step created for |Job [0-9]+ step creation )' "$SHARE/$job.out")
  assert_lines 4 '^node1 met node1-bf$'
  assert_lines 3 '^node2 met node2-bf$'
  assert_output '^captured: node2$'
  assert_lines 8 '^node[12]-bf: (hello|grumble|own|bye)$'
  assert_lines 16 .
  assert_equal "$(cd "$SHARE/batch/results" && echo ./*/*)" './node1-bf/arguments ./node2-bf/arguments'

  job=$(submit -N2 --export=NONE --dpu-run='./server {port}' --wrap \
    'export KEPT=yes; mpirun.mpich -n 2 -ppn 1 sh -c "[ \$KEPT ] && ./client"')
  finish "$job"
  assert_lines 2 '^(node[12]) met \1-bf$'
}

@test "salloc: what no step can print is kept beside the files; with --dpu-offload and exec" {
  run -0 user salloc --quiet -N2 --dpu-offload=when=always --dpu-run='./server {port}' sh -c \
    'srun ./client && srun --mpi=pmi2 probe.mpich && srun dpu-offload exec -- ls'
  job=$(last_job)
  assert_lines 2 ' met '
  assert_lines 2 '^node[12]-bf: hello$'
  assert_lines 2 '^server$'
  assert_ranks 2
  assert_clean
  assert_equal "$(cat "$SHARE/dpu-$job"/node{1,2}.log | xargs)" 'node1-bf: bye node2-bf: bye'
  test -s "$SHARE/dpu-$job/node2-bf/arguments"
  wait_until 30 assert_probed "$job" '' 2 2
}

@test "tasks wait for a line that stdio would have held back; variables and copies go along" {
  cc -x c - -o "$SHARE/slow" <<'EOF'
#include <stdio.h>
#include <unistd.h>
int main(void) { sleep(1); fclose(fopen("sign", "w")); printf("now ready\n"); pause(); }
EOF
  mkdir -p "$SHARE/data/deep" && echo 42 >"$SHARE/data/deep/input"
  script look <<'EOF'
dpu-offload exec -- sh -c 'ls sign gate; cat data/deep/input; tr "\0" "\n" </proc/$(pgrep slow)/environ'
echo "side=$DPU_OFFLOAD_SIDE $LD_PRELOAD"
EOF
  run -0 user env ONE=1 srun --dpu-run=./slow '--dpu-ready=line:now ready' --dpu-copy=data/deep,gate \
    --dpu-env=ONE,TWO=2 ./look
  assert_lines 8 '^(node1-bf: now ready|sign|gate|42|ONE=1|TWO=2|DPU_OFFLOAD_SIDE=dpu|side=host )$'
  assert_equal "$(ls "$SHARE/dpu-$(last_job)/node1-bf")" sign
}

@test "no line is dropped, and exit 0 is a normal end" {
  run -0 user srun --dpu-run='sh -c "seq 200000; echo last"' --dpu-ready=line:last true
  assert_equal "$(md5sum <<<"$output")" "$({ seq 200000 && echo last; } | sed 's/^/node1-bf: /' | md5sum)"
  run -0 user srun --dpu-run='printf %s {port}' true
  assert_output '^node1-bf: 24[0-9]{3}$'
  [[ ! -e $SHARE/dpu-$(last_job) ]]
}

@test "a program that fails ends the step on all nodes, with its last lines, status and files" {
  local fails='sh -c "[ {index} = 0 ] && exec sleep 600; echo so far >partial; seq 20; echo oops; exit 3"'
  for ready in start line:never; do
    run -3 user srun -N2 --dpu-run="$fails" --dpu-ready=$ready sh -c 'trap "" TERM; sleep 600'
    assert_output '^dpu-offload: node2-bf: "sh" exited with status 3\. Its last lines:$'
    assert_lines 8 '^  (1[4-9]|20|oops)$'
    test -s "$SHARE/dpu-$(last_job)/node2-bf/partial"
  done
  run -139 user srun --dpu-ready=line:up --dpu-run="sh -c 'trap \"kill -SEGV \$\$\" TERM; echo up; sleep 600 & wait'" true
  run -5 user srun --dpu-run='sleep 600' sh -c 'exit 5'

  job=$(submit --dpu-run='sh -c "sleep 0.5; exit 6"' --wrap 'sleep 600')
  finish "$job" FAILED
  on login scontrol show job "$job" | grep ExitCode=6:0
  run user salloc --quiet --dpu-run=false sh -c 'srun sleep 600; srun echo ran'
  assert_failure
  assert_output "the job's --dpu-run program has failed: node1-bf: \"false\" exited with status 1"
  refute_output '^ran'
}

@test "files come back after scancel of a step or a job, and after a time limit" {
  local how
  for how in step job limit; do
    # Slurm looks at time limits twice a minute, so one transport will do.
    [[ $how != limit ]] || ! over_ssh || continue
    # By exec, since proctrack/linuxproc can miss a child that is forked while it kills.
    job=$(submit --time=10 --wrap \
      "srun --dpu-run='./server {port}' --dpu-results=$how sh -c 'trap : TERM; ./gate $how; exec sleep 600'")
    reach "$how"
    case $how in
      step) user scancel --signal=KILL "$job.0" ;;
      job) user scancel "$job" ;;
      limit) on login scontrol update "job=$job" EndTime=now+1 ;;
    esac
    wait_until 90 test -s "$SHARE/$how/node1-bf/arguments"
    assert_clean
  done
  over_ssh || job_is "$job" TIMEOUT
}

@test "a batch script gets each signal once, whether it is meant for the script or for all" {
  script signalled <<'EOF'
trap 'echo USR1' USR1
trap 'echo USR2' USR2
trap 'exit 0' WINCH
mkfifo never; exec 7<>never
echo "$SLURM_TASK_PID $$"; : >signalled.reached
while :; do read -t 0.05 -u 7; done
EOF
  job=$(submit --dpu-run='sleep 600' signalled)
  reach signalled
  user scancel --batch --signal=USR1 "$job"
  wait_until 20 grep USR1 "$SHARE/$job.out"
  user scancel --full --signal=USR2 "$job"
  wait_until 20 grep USR2 "$SHARE/$job.out"
  user scancel --batch --signal=28 "$job"
  finish "$job"
  assert_lines 2 USR
  assert_output '^([0-9]+) \1$'
}

@test "results overwrite nothing, and no link leads out of their folder" {
  install -d -o 61001 "$SHARE/outside"
  script writer <<<"echo \$SLURM_JOB_ID >job; ln -s $SHARE/outside out; mkdir -p d/empty; touch -- -x 'a b' ..x"
  run -0 user srun --dpu-run=./writer --dpu-ready=port --dpu-results='same\n' true
  first=$(last_job)
  run -0 user srun --dpu-run="sh -c 'mkdir out; echo x >out/escaped; echo new >job'" --dpu-ready=port --dpu-results='same\n' true
  assert_output 'its files are in same\\n/node1-bf\.2, beside'
  cd "$SHARE/same\n"
  assert_equal "$(<node1-bf/job)" "$first"
  assert_equal "$(cd node1-bf && find . -mindepth 1 | LC_ALL=C sort | paste -sd,)" './-x,./..x,./a b,./d,./d/empty,./job,./out'
  test -s node1-bf.2/out/escaped
  assert_equal "$(ls "$SHARE/outside")" ''
}

@test "steps side by side keep their inputs and results apart, and see what exec has built" {
  script sweep <<'EOF'
dpu-offload exec -- sh -c 'echo built >tool'
for i in 1 2 3; do
  mkdir case$i && cd case$i && echo $i >config || exit
  srun --overlap --dpu-copy=config --dpu-results=r --dpu-ready=line:bye --dpu-run="sh -c 'touch /tmp/$i
    until [ -e /tmp/1 -a -e /tmp/2 -a -e /tmp/3 ]; do sleep 0.05; done; cat config tool >out; touch only$i'" true &
  cd ..
done
wait
dpu-offload exec -- ls ../scratch
EOF
  job=$(submit --dpu-offload sweep)
  finish "$job"
  assert_equal "$output" ''
  for i in 1 2 3; do
    assert_equal "$(cd "$SHARE/case$i/r/node1-bf" && echo ./* "$(xargs <out)")" "./only$i ./out $i built"
  done
}

@test "a file comes back however it was changed, and whatever its mode" {
  echo 0 | tee "$SHARE/mapped" >"$SHARE/untouched"
  script changer <<'EOF'
python3 -c 'import mmap; f = open("mapped", "r+b"); m = mmap.mmap(f.fileno(), 0); m[0] += 1'
mkdir closed; echo x | tee closed/inner >secret; chmod 0 closed secret; truncate -s 100G sparse
EOF
  run -0 user srun --dpu-run=./changer --dpu-ready=port --dpu-copy=mapped "--dpu-copy=$SHARE/untouched" true
  cd "$SHARE/dpu-$(last_job)/node1-bf"
  assert_equal "$(echo ./* "$(cat mapped secret closed/inner | xargs)")" './closed ./mapped ./secret ./sparse 1 x x'
}

@test "the files of all nodes are there when salloc returns or a dependent job starts" {
  run -0 user sh -c 'salloc --quiet -N2 --dpu-run="./server {port}" --dpu-results=now srun true 2>/dev/null; ls now/*/arguments'
  assert_lines 2 arguments
  over_ssh || {
    edit node2-bf /etc/dpu-offload/agent.toml 's/stop_time = .*/stop_time = 20/'
    sandbox service node2-bf restart agent
    job=$(submit -N2 --dpu-results=late --dpu-ready=line:up --wrap 'srun true' \
      --dpu-run="sh -c 'trap \"sleep \$(({index} * 7)); touch file; exit\" TERM; echo up; sleep 600 & wait'")
    finish "$(submit -w node1 "--dependency=afterok:$job" --wrap 'ls late/*/file')"
    assert_lines 2 '^late/node[12]-bf/file$'
  }
}

@test "output goes with the first task, and a job that is submitted from here inherits nothing" {
  run -0 user srun -n6 --output=0 --label --dpu-run='echo hi' --dpu-ready=line:hi true
  assert_equal "$output" '0: node1-bf: hi'
  finish "$(submit -N2 --dpu-run='sleep 600' --wrap 'sbatch --parsable --output=%j.out --wrap env')"
  finish "$output"
  assert_output '^SLURM_JOB_ID='
  refute_output '^(DPU_OFFLOAD_|HYDRA_ENV|SLURM_DPU_RUN)'
}

@test "what goes wrong is named" {
  run user srun --dpu-run=true --dpu-env=UCX_TLS=rc,sm true
  assert_failure
  assert_output 'bad --dpu-env value: "sm" is not set'
  run -125 user srun --dpu-run=true --dpu-copy=/etc/passwd,/usr/bin/passwd true
  assert_output 'cannot copy "/usr/bin/passwd": it would take the place of "/etc/passwd"'
  run -125 user srun --chdir=/usr --dpu-run='touch file' --dpu-ready=port true
  assert_output 'node1: cannot write in the working folder: permission denied'
  assert_output 'cannot bring back .*: cannot create dpu-[0-9]+: permission denied'

  run user srun --dpu-run='./server {prot}' true
  assert_failure
  assert_output '^dpu-offload: bad --dpu-run value: unknown field \{prot\}\. Valid: \{address\}'
  run user sbatch --dpu-copy=x --wrap true
  assert_failure
  assert_output 'need --dpu-run'
  run user srun --dpu-run=true true : --dpu-run=false true
  assert_failure
  assert_output 'holds for all components'
  run user env SLURM_DPU_RUN_OF_JOB=junk srun echo ran
  assert_failure
  assert_output 'SLURM_DPU_RUN_OF_JOB is not as --dpu-run left it'
  run -127 user srun --dpu-run=./absent echo ran
  assert_output 'cannot run "./absent": there is no such file on the DPU, nor on node1'
  run -125 user srun --dpu-run=true --dpu-results=/etc/results echo ran
  assert_output 'dpu-results: cannot write in /etc: permission denied'
  run -125 user srun --dpu-run='sh -c "echo loading {port}; sleep 600"' echo ran
  assert_output '"sh" was not ready after 8 s \(programs.ready_time\): it did not listen on port 24'
  assert_output '^  loading 24'
  refute_output '^ran'
  run -0 user srun --dpu-ready=line:up --dpu-run="sh -c 'trap \"\" TERM; echo up; sleep 600'" true
  assert_output '"sh" was killed, since it had not ended 3 s after SIGTERM'

  mkdir "$SHARE/small"
  mount_over node1 "$SHARE/small" -t tmpfs -o size=1M,mode=1777 none
  run -125 user srun --dpu-run='sh -c "head -c 5M /dev/urandom >big"' --dpu-ready=port --dpu-results=small true
  assert_output 'node1-bf: cannot bring back the files that "sh" wrote: in small/node1-bf: no space left'
  run -0 user --node node1 dpu-offload logs "$(last_job)"
  assert_output 'cannot bring back the files'
}

@test "iperf3 and ucx_perftest are the two halves, and two jobs share a DPU" {
  user --user bob srun -w node1 --dpu-run='iperf3 -s -p {port}' sh -c \
    'echo $DPU_OFFLOAD_RUN_PORT >port; ./gate both; iperf3 -c $DPU_OFFLOAD_RUN_ADDR -p $DPU_OFFLOAD_RUN_PORT -n 20M' \
    &>"$BATS_TEST_TMPDIR/bob" 3>&- &
  reach both
  # Where it is built with MPI, it takes itself for a rank unless its input is a terminal.
  local perftest=ucx_perftest
  [[ $(ucx_perftest -h) != *'-P <0|1>'* ]] || perftest+=' -P 0'
  run -0 user srun -w node1 --dpu-run="$perftest -p {port}" sh -c \
    'echo port $DPU_OFFLOAD_RUN_PORT; $0 $DPU_OFFLOAD_RUN_ADDR -p $DPU_OFFLOAD_RUN_PORT -t tag_lat -n 50 -w 5' "$perftest"
  assert_output '^Final: +50 '
  assert_output '^node1-bf: .*Accepted connection'
  refute_output "^port $(<"$SHARE/port")\$"
  release both
  wait $!
  output=$(<"$BATS_TEST_TMPDIR/bob")
  assert_output '^\[ *[0-9]+\] .* sender$'
  assert_output '^node1-bf: \[ *[0-9]+\] .* receiver$'
}
