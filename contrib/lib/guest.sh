# shellcheck shell=bash disable=SC2154  # common.sh sets $cache and $repo
# The cached parts of the guest that contrib/on-verbs boots.

# Soft-RoCE works across network namespaces only on a kernel newer than Debian 13's own.
readonly guest_kernel=$cache/guest-kernel
readonly guest_modules=(virtio_pci virtio_blk virtio_console ext4 9p 9pnet_virtio overlay veth bridge
  sch_htb cls_u32 ib_uverbs rdma_rxe rdma_ucm)

ensure_guest_kernel() {
  [[ ! -d $guest_kernel ]] || return 0
  local backports
  backports="deb $(debian_mirror) trixie-backports main"
  ensure_tree guest-kernel trixie --variant=extract --include=busybox-static,linux-image-amd64 \
    --aptopt='APT::Default-Release "trixie-backports"' \
    --setup-hook="echo '$backports' >>\"\$1/etc/apt/sources.list\""
}

# cached NAME KEY FUNCTION: prints the path of a file that FUNCTION PATH makes anew when KEY changes.
cached() {
  local file
  file=$cache/$1-$(cksum <<<"$2" | cut -d' ' -f1)
  (
    flock 9
    [[ ! -e $file ]] || exit 0
    say "making $file"
    # Other checkouts may use other keys.
    find "$cache" -maxdepth 1 -name "$1-[0-9]*" \( -name '*.partial' -o -mtime +7 \) -delete
    "$3" "$file.partial" >&2
    mv "$file.partial" "$file"
  ) 9>"$cache/$1.lock"
  echo "$file"
}

# The modules are unpacked here, which is much faster than in the guest.
make_initramfs() {
  local folder version module name
  folder=$(mktemp -d)
  version=$(ls "$guest_kernel/usr/lib/modules")
  depmod --basedir "$guest_kernel/usr" "$version" 2>/dev/null
  mkdir "$folder"/{bin,dev,modules,root}
  cp "$guest_kernel/usr/bin/busybox" "$folder/bin"
  cp "$repo/contrib/guest/init" "$folder"
  modprobe --dirname "$guest_kernel/usr" --set-version "$version" --config /dev/null \
    --show-depends --all "${guest_modules[@]}" | awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
    while read -r module; do
      name=$(basename "$module" .ko.xz)
      xz --decompress <"$module" >"$folder/modules/$name"
      echo "$name"
    done >"$folder/modules/order"
  (cd "$folder" && find . | cpio --quiet --create --format=newc) >"$1"
  rm -r "$folder"
}

make_root_image() {
  local tree=$cache/debian13 megabytes
  megabytes=$(du -sxm "$tree" | cut -f1)
  mke2fs -q -t ext4 -O ^has_journal,^metadata_csum -d "$tree" "$1" $((megabytes + 4096))M
}

guest_initramfs() {
  cached guest-initramfs "${guest_modules[*]} $(ls "$guest_kernel/usr/lib/modules") $(<"$repo/contrib/guest/init")" \
    make_initramfs
}

guest_root_image() { cached guest-root "$(<"$cache/debian13/var/lib/dpkg/status")" make_root_image; }
