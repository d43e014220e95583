# shellcheck shell=bash disable=SC2154  # the settings are shared between these files
# What the nodes find in /etc. Each has a layer of its own over the machine's /etc.

# Prints its input, where a line replaces an earlier one with the same key.
last_key_wins() {
  awk '{ key = tolower($0); sub(/ *=.*/, "", key) }
       key ~ /^(nodename|partitionname)$/ || !(key in place) { place[key] = ++count }
       { line[place[key]] = $0 }
       END { for (i = 1; i <= count; i++) print line[i] }'
}

# An old Slurm's ring fence can hang on three nodes, so it gets a tree fence that waits. A newer one
# keeps its defaults. See "Faults of Slurm" in docs/failures.md. The hangs there have these causes:
# - In 22.05, a peer's connection may reach slurmstepd while that runs as the user, and munge then
#   refuses it. 24.11 has a lock against that.
# - 24.11 compares a node's number in the job with one in the step. So if both nodes of a step that
#   leaves out the job's first speak at once, each waits for the other to connect.
needs_tree_fence() { ((slurm_year < 24 && (nodes > 2 || !default_fence))); }

slurm_conf() {
  last_key_wins <<EOF
ClusterName=sandbox
SlurmctldHost=login
SlurmUser=root
AuthType=auth/munge
StateSaveLocation=/var/spool/slurmctld
SlurmdSpoolDir=/var/spool/slurmd
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
SlurmdLogFile=/var/log/slurmd.log
SlurmctldLogFile=/var/log/slurmctld.log
PlugStackConfig=/etc/slurm/plugstack.conf
ProctrackType=proctrack/$proctrack
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
MpiDefault=none
MailProg=/bin/true
SlurmdParameters=config_overrides
PropagateResourceLimits=NONE
ReturnToService=2
KillWait=3
$(needs_tree_fence && echo TreeWidth=2)
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0,bf_interval=1
NodeName=node[1-$nodes] CPUs=8 RealMemory=4096 Features=host
PartitionName=main Nodes=node[1-$nodes] Default=YES
PartitionName=other Nodes=node[1-$nodes]
$( ((dpus_in_slurm)) && IFS=, && echo "NodeName=${dpus[*]} CPUs=8 RealMemory=4096 Features=dpu
PartitionName=mixed Nodes=ALL")
$(printf '%s\n' "${slurm_lines[@]}")
EOF
}

cgroup_conf() {
  # From 24.05 on, slurmd wants a cgroup plugin unless it is told that there is none.
  if [[ $proctrack == cgroup ]] || ((slurm_year < 24)); then
    echo CgroupPlugin=cgroup/v1
  else
    echo CgroupPlugin=disabled
  fi
}

site_toml() {
  {
    echo 'version = 1'
    echo "launcher.transport = \"$transport\""
    echo "ucx.NET_DEVICES = \"$data_device\""
    if [[ $transport == ssh ]]; then
      echo 'ssh.user = "root"'
      echo 'ssh.identity_file = "/etc/dpu-offload/ssh_key"'
      echo 'ssh.known_hosts = "/etc/dpu-offload/known_hosts"'
      echo "ssh.command = [\"$(agent_program)\", \"--stdio\"]"
    fi
    ((!user_programs)) || echo 'policy.user_programs = true'
    printf '%s\n' "${site_lines[@]}"
  } | last_key_wins
  printf '\n[[nodes]]\nhosts = "node[1-%d]"\n' "$nodes"
  if ((dpus_per_host == 1)); then
    echo 'dpus = "{host}-bf"'
  else
    echo 'dpus = ["{host}-bf", "{host}-bf2"]'
  fi
}

# Cross-memory attach, the stand-in for RDMA over TCP, needs daemon and rank to share a uid.
agent_toml() {
  local run_as=job
  [[ $fabric == tcp ]] || run_as=range
  {
    printf '%s\n' 'version = 1' "agent.run_as = \"$run_as\"" "ucx.NET_DEVICES = \"$data_device\""
    ((!user_programs)) || printf '%s\n' 'agent.user_programs = true' \
      "programs.environment.UCX_NET_DEVICES = \"$data_device\""
    # Ranks on the DPUs get the hosts' shim for MPICH, and the daemons do not.
    [[ $user_programs == 0 || ! -e host/ld.so.preload ]] || echo "programs.environment.LD_PRELOAD = \"$(<host/ld.so.preload)\""
    printf '%s\n' "${agent_lines[@]}"
  } | last_key_wins
}

# add_account ETC NAME UID HOME
add_account() {
  echo "$2:x:$3:$3:$2:$4:/bin/bash" >>"$1/passwd"
  echo "$2:x:$3:" >>"$1/group"
  echo "$2:*:::::::" >>"$1/shadow"
}

# Makes the parts from which each node's /etc is put together: all, slurm, host and dpu.
write_shared_config() {
  cd "$state/etc" || return
  mkdir -p mask all slurm/{slurm,munge,dpu-offload} host dpu/{dpu-offload,ssh}
  local name
  # Whiteouts hide the machine's own configuration of these.
  for name in slurm munge dpu-offload ld.so.preload; do mknod "mask/$name" c 0 0; done

  echo "127.0.0.1 localhost" >all/hosts
  for name in login "${hosts[@]}" "${dpus[@]}"; do
    echo "$(address_of "$name") $name"
  done >>all/hosts
  : >all/resolv.conf
  printf '%s: files\n' passwd group shadow hosts services protocols >all/nsswitch.conf
  add_account all root 0 /root
  add_account all sshd 101 /run/sshd
  add_account all nobody 65534 /nonexistent

  [[ $fabric == tcp ]] || install -D -m 644 "$here/soft-roce.conf" all/ucx/ucx.conf

  local slurm_year
  slurm_year=$(slurmd -V | sed -E 's/.* ([0-9]+)\..*/\1/')
  slurm_conf >slurm/slurm/slurm.conf
  cgroup_conf >slurm/slurm/cgroup.conf
  ! needs_tree_fence || echo PMIxCollFence=tree >slurm/slurm/mpi.conf
  (umask 077 && head -c 128 /dev/urandom >slurm/munge/sandbox.key)
  for name in "${!uid_of[@]}"; do
    install -d -m 700 -o "${uid_of[$name]}" -g "${uid_of[$name]}" "$state/share/.home/$name"
  done
  ! command -v cc >/dev/null || preload_mpich_shim
  [[ ! $dpu_prefix ]] || mount --bind -o ro "$dpu_prefix" "$state/dpu-prefix"
  ((bare)) || write_product_config
  [[ ! -x $state/prefix/bin/dpu-offload ]] || preload_sanitizer
}

# It must disturb no program: neither one with an old glibc, nor a 32-bit one, nor AddressSanitizer.
# client/mpi/preload/CMakeLists.txt explains the folders.
preload_mpich_shim() {
  local folder=before-libasan.so.d platform
  mkdir -p $folder/{x86_64,haswell,xeon_phi,aarch64,i686}
  cc -O2 -shared -fPIC -nostdlib -o mpich_shim.so "$here/mpich_shim.c"
  for platform in x86_64 haswell xeon_phi aarch64; do ln -s ../../mpich_shim.so $folder/$platform; done
  [[ $(uname -m) != x86_64 ]] || cc -m32 -shared -nostdlib -x c /dev/null -o $folder/i686/mpich_shim.so
  echo "$state/etc/$folder/\$PLATFORM/mpich_shim.so" >host/ld.so.preload
}

# Slurm and the MPI programs load our libraries, but AddressSanitizer must be there from their start.
preload_sanitizer() {
  local libraries
  libraries=$(ldd "$state/prefix/bin/dpu-offload" | awk '$1 ~ /^lib(asan|stdc\+\+)\./ { print $3 }')
  [[ $libraries == *libasan* ]] || return 0
  cc -O2 -shared -fPIC -o sanitizer_options.so "$here/sanitizer_options.c"
  printf '%s\n' "$state/etc/sanitizer_options.so" "$libraries" |
    tee dpu/ld.so.preload >>host/ld.so.preload
}

write_product_config() {
  [[ -x $state/prefix/bin/dpu-offload ]] || die "$prefix has no bin/dpu-offload; build it first"
  plugin=$(find "$state/prefix"/lib* -maxdepth 3 -name spank_dpu_offload.so -print -quit)
  [[ $plugin ]] || die "$prefix has no spank_dpu_offload.so; build it first"
  site_toml >slurm/dpu-offload/site.toml
  agent_toml >dpu/dpu-offload/agent.toml
  "$state/prefix/bin/dpu-offload" key new master.key >/dev/null
}

write_node_config() {
  local node=$1 host=${1%-bf*} parts=(all/.) user
  cd "$state/etc" || return
  mkdir -p "$node" "$node.work"
  if is_dpu "$node"; then parts+=(dpu/.); else parts+=(host/.); fi
  if [[ $node == login ]] || runs_slurmd "$node"; then parts+=(slurm/.); fi
  cp -a "${parts[@]}" "$node"
  echo "$node" >"$node/hostname"

  ! is_dpu "$node" || add_account "$node" ubuntu 1000 /home/ubuntu
  if [[ -d $node/slurm ]]; then
    for user in "${!uid_of[@]}"; do
      add_account "$node" "$user" "${uid_of[$user]}" "$state/share/.home/$user"
    done
    : >"$node/slurm/plugstack.conf"
    ((bare)) || [[ " ${without_plugin[*]} " == *" $node "* ]] ||
      echo "required $plugin $plugin_args" >"$node/slurm/plugstack.conf"
  fi

  if ((bare)) || [[ $node == login ]]; then return; fi
  (umask 077 && "$state/prefix/bin/dpu-offload" key derive master.key "$host" \
    >"$node/dpu-offload/host.key")
  [[ $transport != ssh ]] || is_dpu "$node" || write_ssh_config "$host"
}

# Lets HOST, and no other, log in to its DPUs.
write_ssh_config() {
  local dpu
  ssh-keygen -q -t ed25519 -N '' -C "$1" -f "$1/dpu-offload/ssh_key"
  for dpu in "${dpus[@]}"; do
    [[ ${dpu%-bf*} == "$1" ]] || continue
    mkdir -p "$dpu/ssh"
    ssh-keygen -q -t ed25519 -N '' -C "$dpu" -f "$dpu/ssh/sandbox_host_key"
    echo "$dpu,$(address_of "$dpu") $(<"$dpu/ssh/sandbox_host_key.pub")" \
      >>"$1/dpu-offload/known_hosts"
    cp "$1/dpu-offload/ssh_key.pub" "$dpu/ssh/sandbox_authorized_keys"
    cat >"$dpu/ssh/sandbox_sshd_config" <<EOF
HostKey /etc/ssh/sandbox_host_key
AuthorizedKeysFile /etc/ssh/sandbox_authorized_keys
PermitRootLogin prohibit-password
PasswordAuthentication no
KbdInteractiveAuthentication no
UsePAM no
PidFile none
EOF
  done
}
