# shellcheck shell=bash
# A host's own cgroups, in the hybrid layout or in cgroup v2 alone.

CGROUPS=/sys/fs/cgroup
# The kubelet does not start without these.
NEEDED_CONTROLLERS=(cpu cpuset memory pids)

v2_alone() { [ -e $CGROUPS/cgroup.controllers ]; }

# lacking FILE: prints the needed controllers that a cgroup's file does not list.
lacking() {
  local name missing=''
  for name in "${NEEDED_CONTROLLERS[@]}"; do grep -qw "$name" "$1" || missing+=${missing:+, }$name; done
  echo "$missing"
}

# cgroup_obstacle: prints why hosts cannot have cgroups here, or nothing.
cgroup_obstacle() {
  if ! v2_alone; then
    [ -d $CGROUPS/unified ] || echo "it needs cgroup v2, alone or in the hybrid layout ($CGROUPS/unified)"
  elif [ -n "$(lacking $CGROUPS/cgroup.controllers)" ]; then
    echo "it needs cgroup v2 controllers that $CGROUPS/cgroup.controllers lacks: $(lacking $CGROUPS/cgroup.controllers)"
  elif [ ! -w $CGROUPS/cgroup.subtree_control ]; then
    echo "it needs to write in $CGROUPS"
  # A cgroup with processes cannot pass controllers down. Only the machine's root, which has no type, is exempt.
  elif [ -e $CGROUPS/cgroup.type ] && grep -q . $CGROUPS/cgroup.procs; then
    echo "it needs $CGROUPS to hold no processes: move this container's into a cgroup below it"
  fi
}

# hierarchies: prints "FOLDER-NAME PATH" for each one of the hybrid layout, with this process's place in it.
hierarchies() {
  local controllers path
  while IFS=: read -r _ controllers path; do
    controllers=${controllers#name=}
    echo "${controllers:-unified} $CGROUPS/${controllers:-unified}${path%/}"
  done </proc/self/cgroup
}

# new_cgroup HOST PATH: makes it, on record for remove_cgroups.
new_cgroup() {
  echo "$2" >>"$LAB/hosts/$1/cgroups"
  mkdir -p "$2"
}

# pass_down CGROUP: gives its children the needed controllers.
pass_down() { echo "${NEEDED_CONTROLLERS[*]/#/+}" >"$1/cgroup.subtree_control"; }

# join_cgroups HOST: moves this process, and no other, into the cgroups that will be the host's roots.
# In v2 its systemd can use no controller while another process is there.
join_cgroups() {
  local name path
  if v2_alone; then
    # Not below the caller's cgroup, which has processes. The level between keeps the controllers in use,
    # so that this machine's systemd cannot withdraw them.
    path=$CGROUPS/belay-$1
    pass_down $CGROUPS
    new_cgroup "$1" "$path"
    pass_down "$path"
    mkdir -p "$path/root"
    echo $$ >"$path/root/cgroup.procs"
    return
  fi
  while read -r name path; do
    new_cgroup "$1" "$path/belay-$1"
    # A host has many processes, and would otherwise count as one beside those of the other tests.
    [ ! -e "$path/belay-$1/cpu.shares" ] || echo 4096 >"$path/belay-$1/cpu.shares"
    [ "$name" != cpuset ] || cp "$path"/cpuset.{cpus,mems} "$path/belay-$1"
    echo $$ >"$path/belay-$1/cgroup.procs"
  done <<<"$(hierarchies)"
}

# mount_cgroups FOLDER: in the host's cgroup namespace, so that it shows the host's cgroups alone.
mount_cgroups() {
  local name
  if v2_alone; then mount -t cgroup2 cgroup2 "$1"; return; fi
  mount -t tmpfs -o mode=755 tmpfs "$1"
  while read -r name _; do
    mkdir "$1/$name"
    case $name in
      unified) mount -t cgroup2 cgroup2 "$1/unified" ;;
      systemd) mount -t cgroup -o none,name=systemd cgroup "$1/systemd" ;;
      *) mount -t cgroup -o "$name" cgroup "$1/$name" ;;
    esac
  done <<<"$(hierarchies)"
}

# remove_cgroups HOST: waits for its processes to end, since only an empty cgroup can go.
remove_cgroups() {
  local record=$LAB/hosts/$1/cgroups path
  [ -e "$record" ] || return 0
  while read -r path; do
    [ ! -d "$path" ] || await find "$path" -depth -type d -delete
  done <"$record"
  rm "$record"
}
