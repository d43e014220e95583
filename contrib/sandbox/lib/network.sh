# shellcheck shell=bash disable=SC2154  # the settings are shared between these files
# The sandbox's network: one bridge, with no way out, and a cable to every node.

make_switch() {
  ip link add switch up type bridge
}

# plug_in NODE HOLDER_PID
plug_in() {
  local address octets mac
  address=$(address_of "$1")
  # The address stays the same across a reboot, as a real card's does.
  IFS=. read -ra octets <<<"$address"
  printf -v mac '02:00:00:00:%02x:%02x' "${octets[2]}" "${octets[3]}"
  ip link add "$1" up master switch type veth peer name eth0 address "$mac" netns "$2"
  nsenter --target "$2" --net ip -batch - <<EOF
link set lo up
link set eth0 addrgenmode none
address add $address/16 dev eth0
link set eth0 up
EOF
  # The distributions' default, where the kernel has it. BBR can pace a burst out over milliseconds.
  nsenter --target "$2" --net ip route change "${address%.*.*}.0.0/16" dev eth0 proto kernel \
    src "$address" congctl cubic 2>/dev/null || true
  [[ ! $link_rate || $1 == login ]] || shaping_rules "$1" | nsenter --target "$2" --net tc -batch -
  [[ $fabric == tcp ]] || add_adapter "$2"
}

# add_adapter HOLDER_PID: the kernel makes a device in its first namespace, whoever asks. There only
# one at a time can have the name.
add_adapter() (
  flock 9
  nsenter --target "$1" --net rdma link add rxe0 type rxe netdev eth0
  ip netns attach newcomer "$1"
  nsenter --net="$state/first.net" rdma dev set rxe0 netns newcomer
  ip netns delete newcomer
) 9<"${state%/*}"

# Limits what NODE sends, except to the other parts of the same machine: that is PCIe.
shaping_rules() {
  local host=${1%-bf*} part
  echo "qdisc add dev eth0 root handle 1: htb default 1"
  echo "class add dev eth0 parent 1: classid 1:1 htb rate $link_rate quantum 65536"
  for part in "$host" "$host-bf" "$host-bf2"; do
    echo "filter add dev eth0 parent 1: protocol ip u32 match ip dst $(address_of "$part") flowid 1:0"
  done
}

# A cut link drops packets and tells neither end.
set_link() {
  case ${2:-} in
    down) ip link set "$1" nomaster ;;
    up) ip link set "$1" master switch ;;
    *) die "link takes down or up, not '${2:-}'" ;;
  esac
}

unplug() {
  ip link delete "$1"
}
