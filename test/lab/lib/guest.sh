# shellcheck shell=bash
# The one host that has a kernel of its own, in qemu's software emulation: for cgroup v2 alone, NFS, loop devices and IPVS.

GUEST=node4
GUEST_SYSTEM=$LAB/guest
GUEST_PACKAGES=(linux-image-cloud-amd64 tiny-initramfs udev nfs-common nfs-kernel-server ipvsadm keepalived)
# qemu runs in the system that it boots, so this machine needs none.
GUEST_PACKAGES+=(qemu-system-x86)

is_guest() { [ "$1" = "$GUEST" ]; }

fill_guest() {
  cp -a "$BASE/." "$GUEST_SYSTEM"
  # shellcheck disable=SC2016 # the inner shell expands these
  inside "$GUEST_SYSTEM" sh -ec '
    printf "#!/bin/sh\nexit 101\n" | install /dev/stdin /usr/sbin/policy-rc.d
    apt-get update
    INITRD=No apt-get install --yes --no-install-recommends -o Dpkg::Options::=--force-unsafe-io "$@"
    apt-get clean
    rm /usr/sbin/policy-rc.d /usr/local/bin/kube-apiserver /usr/local/bin/kube-controller-manager /usr/local/bin/kube-scheduler /opt/images/kube-*
    mktirfs -o /boot/initrd -m yes -M no --include-modules=virtio_pci,virtio_blk,ext4 $(ls /usr/lib/modules)
    ln -s /boot/vmlinuz-* /boot/kernel
    systemctl unmask systemd-sysctl systemd-modules-load
    systemctl enable systemd-networkd
    systemctl disable nfs-server keepalived ipvsadm
    systemctl mask systemd-networkd-wait-online e2scrub_reap' sh "${GUEST_PACKAGES[@]}" >"$LAB/guest.log" 2>&1 ||
    die "the guest's packages were not installed: see $LAB/guest.log"
  cp -R "$HERE/guest/." "$GUEST_SYSTEM"
}

# make_guest_disk: from the host's own files, the modern layer and the guest's system.
make_guest_disk() {
  local dir=$LAB/hosts/$GUEST
  [ "$(uname -m)" = x86_64 ] || die "$GUEST needs an x86-64 machine"
  grep -q . "$LAB/hosts/modern" || build_modern # otherwise it is built, and in use
  keep_built "$GUEST_SYSTEM" fill_guest "$HERE/lib/guest.sh" "$HERE/guest" "$BASE.built"
  # shellcheck disable=SC2016 # the inner shell expands these
  unshare --mount sh -ec 'mount -t overlay overlay -o "lowerdir=$0/upper:$1" "$0/root"; mke2fs -q -t ext4 -d "$0/root" "$0/disk" 6G' \
    "$dir" "$MODERN:$GUEST_SYSTEM" >/dev/null
}

start_guest() {
  local dir=$LAB/hosts/$GUEST
  ip -n belay-switch tuntap add "$GUEST" mode tap
  ip -n belay-switch link set "$GUEST" master br0 up
  # shellcheck disable=SC2016 # the inner shell expands these
  setsid -f ip netns exec belay-switch sh -ec 'echo $$ >"$1/pid"; mount --bind "$1" "$0/mnt"; mount --bind /dev "$0/dev"; shift; exec chroot "$0" "$@"' \
    "$GUEST_SYSTEM" "$dir" qemu-system-x86_64 -name "$GUEST" -accel tcg,tb-size=1024 -m 3072 -nodefaults -display none -serial stdio \
    -kernel /boot/kernel -initrd /boot/initrd \
    -append 'root=/dev/vda rw console=ttyS0 net.ifnames=0 mitigations=off quiet systemd.default_timeout_start_sec=600' \
    -drive file=/mnt/disk,format=raw,if=virtio,cache=unsafe -device virtio-rng-pci \
    -netdev "tap,id=lab,ifname=$GUEST,script=no,downscript=no" -device virtio-net-pci,netdev=lab,romfile= >"$dir/log" 2>&1 </dev/null
  (AWAIT_SECONDS=600 await on "$GUEST" ctr version) || die "$GUEST did not boot: $(tail -n 5 "$dir/log")"
}

# on_guest COMMAND...: over one shared connection, which the plugins do not see.
on_guest() (
  ws ssh -o BatchMode=yes -o ConnectTimeout=30 -o ServerAliveInterval=20 -o ControlMaster=auto -o ControlPersist=600 -o ControlPath=guest.sock \
    "$GUEST" "/usr/bin/sudo env -C / PATH=/usr/local/bin:/usr/sbin:/usr/bin ${*@Q}"
)
