# shellcheck shell=bash disable=SC2154  # the settings are shared between these files
# Starting and ending a sandbox. One PID namespace holds all of it, so one kill ends all of it.

# Sets $init to the sandbox's process 1; fails when there is none. The command line guards
# against a process id that was reused.
find_init() {
  local keeper words=()
  read -r keeper 2>/dev/null <"$state/keeper" || return
  mapfile -d '' words 2>/dev/null <"/proc/$keeper/cmdline" || return
  [[ ${words[*]} == "unshare "*" $state be_init" ]] || return
  read -r init 2>/dev/null <"$state/init" || init=$(pgrep --parent "$keeper")
}

attach() {
  find_init || die "no sandbox is up; start one with: $0 up"
  load_settings
  enter_sandbox=(nsenter --target "$init" --pid --mount --net --uts --ipc)
}

inside() {
  "${enter_sandbox[@]}" env -i "PATH=$system_path" "$state/scripts/sandbox/inside" "$state" "$@"
}

# Turns this subshell into a daemon that holds none of the caller's pipes or locks.
exec_detached() {
  local fd
  for fd in /proc/"$BASHPID"/fd/*; do
    fd=${fd##*/}
    ((fd <= 2)) || exec {fd}>&-
  done
  cd /
  exec setsid "$@" </dev/null >>"$state/sandbox.log" 2>&1
}

has_soft_roce() { [[ -d /sys/module/rdma_rxe && $(rdma system show) == *'netns exclusive'* ]]; }

sandbox_up() {
  parse_up_options "$@"
  local program
  for program in slurmctld slurmd srun munged ip ps; do
    PATH=$system_path command -v $program >/dev/null ||
      die "$program is missing; run: contrib/install-packages build sandbox"
  done
  [[ $fabric == tcp ]] || has_soft_roce ||
    die "--fabric verbs needs soft-RoCE with exclusive namespaces; run this under contrib/on-verbs"
  ! find_init || die "a sandbox is up already; end it with: $0 down"
  ((no_build)) || build "$preset" >&2 || die "the build failed"
  [[ -d $prefix ]] || die "$prefix does not exist"

  sandbox_down
  umask 022
  mkdir -p "$cache"
  mkdir "$state"
  trap abandon_start EXIT
  trap 'exit 130' INT TERM HUP
  mkdir "$state"/{etc,freezer,nodes,prefix,dpu-prefix,scripts}
  install -d -m 1777 -o "${uid_of[alice]}" "$state/share"
  # The nodes may not see the checkout, and it may change while the sandbox runs.
  cp -r "$here" "$here/../lib" "$state/scripts"
  save_settings

  [[ $fabric == tcp ]] || { : >"$state/first.net" && mount --bind /proc/self/ns/net "$state/first.net"; }

  exec_detached unshare --pid --fork --kill-child --mount-proc --net --uts --ipc \
    env -i "PATH=$system_path" "$state/scripts/sandbox/inside" "$state" be_init &
  echo $! >"$state/keeper"
  disown
  wait_for 20 test -e "$state/started" || die "cannot make namespaces: $(<"$state/sandbox.log")"
  attach
  echo "$init" >"$state/init"
  [[ ! $owner ]] || watch_owner
  inside start_cluster
  trap - EXIT INT TERM HUP
  say "up: hosts node[1-$nodes] and their DPUs"
}

abandon_start() {
  local status=$?
  trap '' INT TERM HUP
  ((status == 130)) || print_logs 5 >&2 || true
  sandbox_down
  exit $((status ? status : 1))
}

watch_owner() {
  # shellcheck disable=SC2016  # the watcher expands them
  exec_detached bash -c 'while [[ -d /proc/$1 && -d /proc/$2 ]]; do sleep 1; done
                         [[ ! -d /proc/$2 ]] || exec "$3" down' \
    "watcher of $state" "$owner" "$init" "$here/sandbox" &
  echo $! >"$state/watcher"
  disown
}

end_watcher() {
  local watcher
  read -r watcher 2>/dev/null <"$state/watcher" || return 0
  if grep -qzxF "watcher of $state" "/proc/$watcher/cmdline" 2>/dev/null; then
    kill -- "-$watcher" 2>/dev/null || true
  fi
}

# in_freezer CMD...: runs CMD in the freezer hierarchy, if this sandbox has cgroups there.
in_freezer() {
  [[ -e $state/has-cgroups ]] || return 0
  # shellcheck disable=SC2016  # the inner shell expands them
  unshare --mount sh -c 'mount -t cgroup -o freezer none "$0" && cd "$0" && exec "$@"' \
    "$state/freezer" "$@"
}

has_ended() { ! grep -qs '^State:.[^Z]' "/proc/$1/status"; }

sandbox_down() {
  [[ -d $state ]] || return 0
  local name=${state##*/}
  end_watcher
  if find_init; then
    kill -KILL "$init"
    # shellcheck disable=SC2016  # the inner shell expands it
    in_freezer find "$name" -name freezer.state -exec sh -c 'echo THAWED >"$0"' {} \; || true
    wait_for 30 has_ended "$init" || die "process $init of the sandbox does not end"
    wait_for 5 has_ended "$(<"$state/keeper")" || say "process $init is not reaped yet"
  fi
  wait_for 5 in_freezer find . -depth -type d \( -path "./$name" -o -path "./$name/*" \) -delete ||
    say "could not remove the freezer cgroup $name"
  [[ ! -e $state/first.net ]] || umount "$state/first.net" || true
  rm -rf --one-file-system "$state"
}
