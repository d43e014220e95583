#!/usr/bin/env bats
# The tables of the benchmarks.

load ../cluster/helpers/assert

setup() { cd "$BATS_TEST_TMPDIR" || return; }

figures() { python3 "$BATS_TEST_DIRNAME/../../contrib/lib/figures.py" "$@"; }

# applications OFFLOAD_RESULT
applications() {
  printf 'halo,%s\n' host,1,4000000,100,0 eager,1,2500000,100,0 offload,1,2000000,5,95 \
    advise,1,4040000,100,0 foreseen,1,2200000,5,95 floor,1,1600000,0,0 >runs.csv
  echo 'RESULT 600 1.5' | tee halo.host.1.log halo.{floor,advise,foreseen}.1.log >halo.eager.1.log
  echo "dpu-offload: offload could save at most 2.40 s of this run's 4.00 s (60%). The site's profile predicts 1.60 s, or 40%." \
    >>halo.advise.1.log
  echo "$1" >halo.offload.1.log
  run figures applications .
}

@test "the applications' tables give ratios, the DPUs' share and the advice" {
  applications 'RESULT 600 1.5'
  assert_success
  assert_output '^\| halo \| 4\.00 .* \| 0\.40 .* \| 0\.62 .* \| 0\.50 .* \| 0\.80 .* \| 95% \|$'
  assert_output '^\| halo \| 1\.01 .* \| 60 .* \| 40 .* \| 45 .* \|$'
}

@test "a run with another result, or with none, is refused" {
  applications 'RESULT 600 1.500001'
  assert_failure
  assert_output 'halo gives \[1\.500001\] with offload, and \[1\.5\] with host'
  applications 'Segmentation fault'
  assert_failure
  assert_output 'holds no result'
}

@test "the route tables pair the rounds, and judge the cost beside pending requests" {
  printf '%s\n' calls-host,ibcast,65536,40,{100,200,400} calls-bare,ibcast,65536,40,{150,220,400} \
    calls-profile,ibcast,65536,40,{100,200,400} fft-always,136,8,2,500,9 fft-bare,136,8,2,550,9 \
    pending-{host,bare}',freed,1000,'{test,send},1 pending-always,freed,1000,{'test,3','send,3.1'} >routes.csv
  run figures routes routes.csv
  assert_success
  assert_output '^\| ibcast \| 64 KiB \| yes \| 200 \(100-400\) \| 1\.10 \(1\.00-1\.50\) \| 1\.00 '
  assert_output '^\| short FFT .* \| 1\.10 '
  assert_output '^\| freed \| 1000 \| test .* yes \|$'
  assert_output '^\| freed \| 1000 \| send .* NO \|$'
}

@test "a page gets ratios run by run, with their range, and keeps a table that was not measured" {
  printf 'two,ibcast,1048576,%s,9,9\n' host,100,100,200,0 offload,110,100,120,90 \
    host,200,200,400,0 offload,180,200,200,100 host,100,100,200,0 offload,100,100,110,95 >operations.csv
  printf '%s\n' before '<!-- operations -->' stale '<!-- end -->' '<!-- fft -->' kept '<!-- end -->' >page.md
  figures publish . page.md
  run cat page.md
  assert_output '^\| ibcast \| 1 MiB \| 1\.00 \(0\.90-1\.10\) \| 0\.55 \(0\.50-0\.60\) \| 95 \(90-100\) '
  assert_output '^kept$'
  refute_output stale
}

@test "full nodes are compared with their best host set-up, in the page and in the chart" {
  mkdir applications
  (cd applications && applications 'RESULT 600 1.5')
  printf 'full-fft,%s,1\n' host,default,128,8,16,{900,800} host,polling,128,8,16,{500,400} \
    offload,,128,8,16,{400,360} >full.csv
  printf '%s\n' '<!-- full -->' '<!-- end -->' >page.md
  figures publish . page.md
  figures chart . chart.svg
  run cat page.md chart.svg
  assert_output '^\| 3-D FFT \| polling \| 450\.0 .* \| 0\.85 \(0\.80-0\.90\) \|$'
  assert_output '>0\.85</text>'
  python3 -c 'import xml.dom.minidom as xml; xml.parse("chart.svg")'
}

@test "the channel's ratio is the median of its pairs" {
  printf '8,%s\n' 10,10 30,20 44,40 >pairs.csv
  run figures channel pairs.csv
  assert_output '^\| 8 \| 30\.0 .* \| 1\.10 \(1\.00-1\.50\) \|$'
}

@test "the UCC front end's overlap is read from the rows that the benchmark takes for the host's" {
  printf '%s,ialltoallv,1048576,%s,9,9\n' interposer host,100,100,200,3 interposer offload,100,100,110,95 \
    ucc host,100,100,112,93 >ucc.csv
  printf '%s\n' '<!-- ucc -->' '<!-- end -->' >page.md
  figures publish . page.md
  run cat page.md
  assert_output '^\| ialltoallv \| 1 MiB \| 95\.0 .* \| 93\.0 '
}

@test "a launch's time is the mean without the outer eighths, with its range" {
  {
    printf 'job:agent,1,%s000\n' 10 90 90 90 110 110 110 900
    echo job:agent,2,150000
    printf 'unused,%s\n' 1,50000 2,80000 3,100000
    printf 'nodes:16:ssh,%s\n' 1,200000 2,280000
    printf 'config,%s\n' 1,100000 2,110000 3,130000
    printf '%s\n' check:range:10000,1,7000 check:range:10000,memory,20480 idle,5000000,22528
  } >launch.csv
  run figures launch launch.csv
  assert_success
  assert_output '^\| whole job, agent \| 100\.0 \(10\.0-900\.0\) \| 150\.0 .* \| 1\.50 \|$'
  assert_output '^\| an empty plugin \| 80\.0 .* \| 1\.25 \|$'
  assert_output '^\| no plugin \| 50\.0 .* \| 2\.00 \|$'
  assert_output '^\| 16 \| ssh \| 200\.0 .* \| 280\.0 .* \| 5\.0 \|$'
  assert_output '^\| 10,000 tables \| 100\.0 .* \| 1\.30 \|$'
  assert_output '^\| range \| 10000 \| 7\.0 .* \| 20 \|$'
  assert_output '^\| after a collective \| 0\.050 \| 22\.0 \|$'
}
