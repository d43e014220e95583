# shellcheck shell=bash disable=SC2034,SC2154  # the settings are shared between these files
# The options of `sandbox up`.

up_usage() {
  cat <<'EOF'
Usage: sandbox up [OPTION...]         (* may be repeated)

  --nodes N                hosts node1..nodeN, 1 to 128 (default 2), each with a DPU nodeN-bf
  --link-rate RATE         shape the links between nodes, as in 1gbit
  --fabric tcp|verbs       verbs: a soft-RoCE device per node carries all data; see contrib/on-verbs
  --transport agent|ssh    how a launcher reaches its DPU (default agent)
  --plugin-args ARGS       for the plugstack line, as in default=on
  --dpus-per-host 1|2      the second is nodeN-bf2
  --dpus-in-slurm          the DPUs are Slurm nodes too, in the partition "mixed"
  --user-programs          site and DPUs allow users' own programs
  --proctrack linuxproc|cgroup
  --slurm-conf LINE      * add to slurm.conf, or replace the line with that key
  --site 'T.KEY = V'     * set a key of site.toml, as in 'defaults.procs = 2'
  --agent 'T.KEY = V'    * set a key of agent.toml, as in 'agent.grace = 3'
  --env NAME=VALUE       * for every service and command in the sandbox
  --without-plugin HOST  * leave the plugin out of this host's plugstack.conf
  --bare                   Slurm and the DPU nodes only: no plugin, config, keys or agents
  --default-fence          on two nodes, leave even an old Slurm's PMIx fence as it comes
  --no-pin                 let hosts and DPUs use all cores instead of one half each
  --preset NAME            the CMake preset (default: $DPUO_PRESET, else release)
  --no-build               use the build as it is (also: DPUO_NO_BUILD=1)
  --prefix FOLDER          use an installed tree instead of a build
  --dpu-prefix FOLDER      take the DPUs' programs from FOLDER/bin
  --owner PID              go down when that process ends
EOF
  exit
}

parse_up_options() {
  nodes=2 link_rate='' transport=agent plugin_args='' dpus_per_host=1 dpus_in_slurm=0
  proctrack=linuxproc slurm_lines=() site_lines=() agent_lines=() extra_env=() without_plugin=()
  bare=0 pin=1 preset=${DPUO_PRESET:-release} no_build=${DPUO_NO_BUILD:-0} prefix='' dpu_prefix=''
  owner='' default_fence=0 fabric=tcp user_programs=0
  while (($#)); do
    [[ $1 != --*=* ]] || set -- "${1%%=*}" "${1#*=}" "${@:2}"
    case $1 in
      --dpus-in-slurm) dpus_in_slurm=1 ;;
      --user-programs) user_programs=1 ;;
      --bare) bare=1 ;;
      --default-fence) default_fence=1 ;;
      --no-pin) pin=0 ;;
      --no-build) no_build=1 ;;
      *) parse_valued_option "$@" && shift ;;
    esac
    shift
  done
  prefix=${prefix:-$repo/build/$preset}
  divide_cores
}

parse_valued_option() {
  local option=$1 value=${2:-} pattern=. expected="a value"
  case $option in
    --nodes) nodes=$value pattern='^([1-9][0-9]?|1[01][0-9]|12[0-8])$' expected="1 to 128" ;;
    --link-rate) link_rate=$value pattern='^[1-9][0-9]*[kmg]bit$' expected="a rate like 1gbit" ;;
    --fabric) fabric=$value pattern='^(tcp|verbs)$' expected="tcp or verbs" ;;
    --transport) transport=$value pattern='^(agent|ssh)$' expected="agent or ssh" ;;
    --plugin-args) plugin_args=$value pattern='^' ;;
    --dpus-per-host) dpus_per_host=$value pattern='^[12]$' expected="1 or 2" ;;
    --proctrack) proctrack=$value pattern='^(linuxproc|cgroup)$' expected="linuxproc or cgroup" ;;
    --slurm-conf) slurm_lines+=("$value") pattern='=' expected="KEY=VALUE" ;;
    --site) site_lines+=("$value") pattern='=' expected="'TABLE.KEY = VALUE'" ;;
    --agent) agent_lines+=("$value") pattern='=' expected="'TABLE.KEY = VALUE'" ;;
    --env) extra_env+=("$value") pattern='^[A-Za-z_][A-Za-z0-9_]*=' expected="NAME=VALUE" ;;
    --without-plugin) without_plugin+=("$value") pattern='^node[0-9]+$' expected="a host" ;;
    --preset) preset=$value ;;
    --prefix) prefix=$(realpath -m -- "${value:-.}") no_build=1 ;;
    --dpu-prefix) dpu_prefix=$(realpath -m -- "${value:-.}") ;;
    --owner) owner=$value pattern='^[1-9][0-9]*$' expected="a process id" ;;
    *) die "unknown option '$option'; see up --help" ;;
  esac
  [[ $# -ge 2 && $value =~ $pattern ]] || die "$option takes $expected, not '$value'"
}

# Gives the hosts the first half of the cores that we may use, and the DPUs the second.
divide_cores() {
  local allowed range cores=() half
  allowed=$(sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status)
  for range in ${allowed//,/ }; do
    mapfile -t -O "${#cores[@]}" cores < <(seq "${range%-*}" "${range#*-}")
  done
  half=$((${#cores[@]} / 2))
  host_cores=$allowed dpu_cores=$allowed
  if ((pin && half > 0)); then
    local IFS=,
    host_cores=${cores[*]:0:half} dpu_cores=${cores[*]:half}
  fi
}

save_settings() {
  declare -p nodes link_rate transport plugin_args dpus_per_host dpus_in_slurm proctrack \
    slurm_lines site_lines agent_lines extra_env without_plugin bare prefix dpu_prefix \
    host_cores dpu_cores default_fence fabric user_programs | sed 's/^declare /declare -g /' >"$state/settings"
}
