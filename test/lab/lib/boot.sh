# shellcheck shell=bash
# How a host boots: its own cgroups, namespaces and root, with no path to this machine's files or kernel settings.

# cgroups: prints "FOLDER-NAME PATH" for each hierarchy that this process is in.
cgroups() {
  local controllers path
  while IFS=: read -r _ controllers path; do
    controllers=${controllers#name=}
    echo "${controllers:-unified} /sys/fs/cgroup/${controllers:-unified}${path%/}"
  done </proc/self/cgroup
}

# enter HOST: moves into cgroups of the host's own, then into new namespaces.
enter() {
  local name path
  echo $$ >"$LAB/hosts/$1/pid"
  while read -r name path; do
    echo "$path/belay-$1" >>"$LAB/hosts/$1/cgroups"
    mkdir -p "$path/belay-$1"
    [ "$name" != cpuset ] || cp "$path"/cpuset.{cpus,mems} "$path/belay-$1"
    echo $$ >"$path/belay-$1/cgroup.procs"
  done <<<"$(cgroups)"
  exec nsenter --net="/run/netns/belay-$1" unshare --mount --uts --ipc --pid --cgroup --fork --kill-child "$SELF" init "$1"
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

mount_sys() {
  local name
  mount -t sysfs -o ro sysfs sys
  mount -t tmpfs -o mode=755 tmpfs sys/fs/cgroup
  while read -r name _; do
    mkdir "sys/fs/cgroup/$name"
    case $name in
      unified) mount -t cgroup2 cgroup2 sys/fs/cgroup/unified ;;
      systemd) mount -t cgroup -o none,name=systemd cgroup sys/fs/cgroup/systemd ;;
      *) mount -t cgroup -o "$name" cgroup "sys/fs/cgroup/$name" ;;
    esac
  done <<<"$(cgroups)"
}

mount_dev() {
  mount -t tmpfs -o mode=755 tmpfs dev
  cp -a /dev/{null,zero,full,random,urandom,tty,fuse} dev
  mkdir dev/pts
  mount -t devpts -o newinstance,ptmxmode=666,gid=5,mode=620 devpts dev/pts
  ln -s pts/ptmx dev/ptmx
  ln -s null dev/kmsg
}

# init HOST: PID 1 of the host.
init() {
  local dir=$LAB/hosts/$1
  [ $$ = 1 ] || die "init is internal"
  mount -t overlay overlay -o "lowerdir=$BASE,upperdir=$dir/upper,workdir=$dir/work" "$dir/root"
  cd "$dir/root" || exit
  mount --bind "$dir/var" var # containerd's overlay snapshots cannot sit on an overlay
  mount_proc "$dir"
  mount_sys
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
