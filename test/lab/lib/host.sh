# shellcheck shell=bash
# A host's life: made, powered on, used and powered off.

# running HOST: checks the command line too, since the recorded process ID may have been reused.
running() {
  local pid
  pid=$(cat "$LAB/hosts/$1/pid" 2>/dev/null) && grep -qaP "\\x00(init|enter)\\x00$1\\x00" "/proc/$pid/cmdline" 2>/dev/null
}

# on HOST COMMAND...: runs the command as root on a host, bypassing the network.
on() {
  local host=$1 pid; shift
  running "$host" || die "$host is not running"
  pid=$(pgrep -P "$(cat "$LAB/hosts/$host/pid")") || die "$host has not booted"
  [ "$(cat "/proc/$pid/comm")" = systemd ] || die "$host has not booted" # or the command would run on this machine
  nsenter -t "$pid" -m -u -i -n -p -r -w env -i HOME=/root PATH=/usr/local/bin:/usr/sbin:/usr/bin \
    KUBECONFIG=/etc/kubernetes/admin.conf "$@"
}

# start HOST: powers on a host that exists, with its disk as it was.
start() {
  plug "$1"
  setsid -f "$SELF" enter "$1" >"$LAB/hosts/$1/log" 2>&1 </dev/null
  await "$SELF" on "$1" systemctl is-active ssh
}

# stop HOST: cuts the host's power.
stop() {
  local dir=$LAB/hosts/$1 path
  if running "$1"; then kill -KILL "$(cat "$dir/pid")"; fi
  if [ -e "$dir/cgroups" ]; then
    while read -r path; do
      [ ! -d "$path" ] || await find "$path" -depth -type d -delete
    done <"$dir/cgroups"
  fi
  unplug "$1"
  rm -f "$dir/pid" "$dir/cgroups"
}

# provision HOST: makes a host that has never been in a cluster, and starts it.
provision() {
  local host=$1 dir=$LAB/hosts/$1 images=(pause busybox) name
  [ -n "${IP[$host]:-}" ] || die "unknown host $host: choose from ${!IP[*]}"
  mkdir -p "$dir"/{upper/etc/ssh,work,root}
  cp -a "$BASE/var" "$dir/var"
  echo "$host" >"$dir/upper/etc/hostname"
  private_names >"$dir/upper/etc/hosts"
  # The workstation knows only the Ed25519 key, so a client that prefers ECDSA would see a changed host.
  for name in ed25519 ecdsa; do keygen "$name" "$dir/upper/etc/ssh/ssh_host_${name}_key"; done
  trust_host "$host" "$dir/upper/etc/ssh/ssh_host_ed25519_key.pub"
  start "$host"
  on "$host" install -d -o ops -m 700 /home/ops/.ssh
  on "$host" tee /home/ops/.ssh/authorized_keys <"$WORKSTATION/.ssh/id_ed25519.pub" >/dev/null
  await "$SELF" on "$host" ctr version
  case $host in
    bastion) images=(); on bastion systemctl disable --quiet --now kubelet containerd ;;
    cp*) images+=(etcd kube-apiserver kube-controller-manager kube-scheduler) ;;
  esac
  for name in "${images[@]}"; do on "$host" ctr -n k8s.io images import "/opt/images/$name.tar" >/dev/null; done
}
