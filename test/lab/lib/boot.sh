# shellcheck shell=bash
# How a host boots: its own cgroups, namespaces and root, with no path to this machine's files or kernel settings.

# power HOST: starts it again if it reboots, which the kernel reports as its first process's death by SIGHUP.
power() {
  local status=0
  "$SELF" enter "$1" || status=$?
  [ "$status" = 129 ] || return 0
  stop "$1"
  start "$1"
}

# enter HOST: makes its namespaces, and stays outside as the parent whose death cuts the power.
enter() {
  echo $$ >"$LAB/hosts/$1/pid"
  exec nsenter --net="/run/netns/belay-$1" unshare --mount --uts --ipc --pid --fork --kill-child "$SELF" confine "$1"
}

# confine HOST: a cgroup namespace is rooted where its maker is, so it comes after the move.
confine() {
  [ $$ = 1 ] || die "confine is internal"
  join_cgroups "$1"
  exec unshare --cgroup "$SELF" init "$1"
}

# mount_proc HOST-FOLDER
mount_proc() {
  local name
  mount -t proc proc proc
  mount --bind proc/sys proc/sys
  mount --bind proc/sys/net proc/sys/net
  mount -o remount,bind,ro proc/sys
  # The kubelet insists on writing these machine-wide settings: give it plain files instead.
  for name in kernel/panic kernel/panic_on_oops vm/overcommit_memory kernel/keys/root_max{keys,bytes} vm/panic_on_oom; do
    [ -e "proc/sys/$name" ] || continue
    cat "proc/sys/$name" >"$1/${name//\//.}"
    mount --bind "$1/${name//\//.}" "proc/sys/$name"
  done
  cat /proc/sys/kernel/random/uuid >"$1/boot_id"
  mount --bind "$1/boot_id" proc/sys/kernel/random/boot_id
}

mount_dev() {
  mount -t tmpfs -o mode=755 tmpfs dev
  cp -a /dev/{null,zero,full,random,urandom,tty,fuse} dev
  mkdir dev/pts
  mount -t devpts -o newinstance,ptmxmode=666,gid=5,mode=620 devpts dev/pts
  ln -s pts/ptmx dev/ptmx
  ln -s null dev/kmsg
}

# init HOST: gives PID 1 its root, and makes it systemd.
init() {
  local dir=$LAB/hosts/$1
  [ $$ = 1 ] || die "init is internal"
  mount -t overlay overlay -o "lowerdir=$(layers_of "$1"),upperdir=$dir/upper,workdir=$dir/work" "$dir/root"
  cd "$dir/root" || exit
  mount --bind "$dir/var" var # containerd's overlay snapshots cannot sit on an overlay
  mount_proc "$dir"
  mount -t sysfs -o ro sysfs sys
  mount_cgroups sys/fs/cgroup
  mount_dev
  mkdir -p .old
  pivot_root . .old
  PATH=/usr/sbin:/usr/bin
  umount -l /.old
  rmdir /.old
  mount --make-rshared /
  hostname "$1"
  exec env -i container=lab /sbin/init
}
