# shellcheck shell=bash disable=SC2154  # the settings are shared between these files
# Commands that use a running sandbox.

# Many ranks share few cores here, so they must yield and stay unbound. Only eth0 joins nodes.
readonly mpi_environment=(
  OMPI_MCA_mpi_yield_when_idle=1
  OMPI_MCA_pml=ob1
  "OMPI_MCA_btl=self,vader,tcp"
  "OMPI_MCA_osc=^ucx"
  "OMPI_MCA_mtl=^ofi,psm,psm2"
  OMPI_MCA_btl_tcp_if_include=eth0
  OMPI_MCA_hwloc_base_binding_policy=none
  PRTE_MCA_hwloc_default_binding_policy=none
  PMIX_MCA_psec=native
  "HWLOC_COMPONENTS=-gl,-opencl"
)

# Open MPI takes UCX by itself only on Mellanox's adapters. Short queues save an emulated processor
# seconds in each rank.
readonly verbs_environment=(
  OMPI_MCA_pml=ucx
  OMPI_MCA_btl=self
  OMPI_MCA_pml_ucx_tls=any
  OMPI_MCA_pml_ucx_devices=any
  UCX_IB_RX_QUEUE_LEN=255
  UCX_IB_TX_BUFS_GROW=128
)

run_as_user() {
  local user=alice node=login variables=("${mpi_environment[@]}")
  [[ $fabric == tcp ]] || variables+=("${verbs_environment[@]}")
  while [[ ${1:-} == --* && $# -ge 2 ]]; do
    case $1 in
      --user) user=$2 ;;
      --node) node=$2 ;;
      *) die "unknown option '$1'; see --help" ;;
    esac
    shift 2
  done
  (($#)) || die "run needs a command"
  [[ $user && ${uid_of[$user]:-} ]] || die "no user '$user'; there are: ${!uid_of[*]}"
  check_node "$node"
  prepare_node_entry "$node"
  exec "${enter_sandbox[@]}" "${enter_node[@]}" \
    setpriv --reuid "$user" --regid "$user" --init-groups \
    env --chdir "$state/share" "HOME=$state/share/.home/$user" "USER=$user" "LOGNAME=$user" \
    SHELL=/bin/bash "TERM=${TERM:-dumb}" "${variables[@]}" "${extra_env[@]}" \
    ${SLURM_DPU_OFFLOAD+"SLURM_DPU_OFFLOAD=$SLURM_DPU_OFFLOAD"} "$@"
}

run_as_root() {
  (($# >= 2)) || die "exec needs a node and a command"
  check_node "$1"
  prepare_node_entry "$1"
  exec "${enter_sandbox[@]}" "${enter_node[@]}" "TERM=${TERM:-dumb}" "${@:2}"
}

list_nodes() {
  case ${1:-all} in
    hosts) printf '%s\n' "${hosts[@]}" ;;
    dpus) printf '%s\n' "${dpus[@]}" ;;
    all) printf '%s\n' "${hosts[@]}" "${dpus[@]}" ;;
    *) die "nodes takes hosts or dpus, not '$1'" ;;
  esac
}

print_logs() {
  [[ -d $state/nodes ]] || die "no sandbox is up"
  (cd "$state/nodes" &&
    find . -type f -path '*/log/*' -size +0 ! -name munged.log ! -name '*.stderr' -printf '%P\0' |
    sort -zV |
    xargs -0r tail --verbose --lines "${1:-20}")
}
