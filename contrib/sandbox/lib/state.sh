# shellcheck shell=bash disable=SC2034,SC2154  # the settings are shared between these files
# Where a sandbox keeps its state, what its nodes are called, and how to enter them.

readonly system_path=/usr/sbin:/usr/bin:/sbin:/bin
readonly agent_port=7470
declare -rA uid_of=([alice]=61001 [bob]=61002)

state_folder() {
  local name=${DPUO_SANDBOX:-default} key
  [[ $name =~ ^[A-Za-z0-9_.-]{1,40}$ ]] || die "DPUO_SANDBOX takes up to 40 of A-Z a-z 0-9 _ . -"
  key=$(cksum <<<"$repo ${DPUO_TREE:-}")
  echo "$cache/sandbox-${key%% *}-$name"
}

load_settings() {
  # shellcheck source=/dev/null
  source "$state/settings"
  hosts=() dpus=()
  local i
  for ((i = 1; i <= nodes; i++)); do
    hosts+=("node$i")
    dpus+=("node$i-bf")
    ((dpus_per_host == 1)) || dpus+=("node$i-bf2")
  done
  data_device=eth0
  [[ $fabric == tcp ]] || data_device=rxe0:1
  node_path=$state/prefix/bin:$state/prefix/tests/bin:$system_path
}

is_dpu() { [[ $1 == *-bf* ]]; }
runs_slurmd() { [[ $1 != login ]] && { ! is_dpu "$1" || ((dpus_in_slurm)); }; }

check_node() {
  [[ $1 && " login ${hosts[*]} ${dpus[*]} " == *" $1 "* ]] ||
    die "no node '$1'; there are: login ${hosts[*]} ${dpus[*]}"
}

address_of() {
  local number=${1#node}
  case $1 in
    login) echo 10.77.0.1 ;;
    *-bf) echo "10.77.2.${number%-*}" ;;
    *-bf2) echo "10.77.3.${number%-*}" ;;
    *) echo "10.77.1.$number" ;;
  esac
}

# Sets $enter_node to the words that take a command from the outer namespaces to NODE, with the
# node's cores and a clean environment.
prepare_node_entry() {
  local holder cores=$host_cores
  read -r holder 2>/dev/null <"$state/nodes/$1/holder" || die "$1 is halted"
  ! is_dpu "$1" || cores=$dpu_cores
  [[ $1 != login ]] || cores=$host_cores,$dpu_cores
  enter_node=(nsenter --target "$holder" --mount --net --uts --ipc --cgroup
    taskset --cpu-list "$cores"
    env -i "PATH=$node_path" HOME=/root LANG=C.UTF-8 "UCX_NET_DEVICES=$data_device" "${extra_env[@]}")
}

# in_node NODE CMD...: for callers in the outer namespaces.
in_node() {
  prepare_node_entry "$1"
  "${enter_node[@]}" "${@:2}"
}
