# shellcheck shell=bash
# A host's life: made, powered on, used and powered off.

require_known() { [ -n "${1:+${IP[$1]:-}}" ] || die "unknown host '$1': choose from ${!IP[*]}"; }

require_private() {
  require_known "$1"
  [ "$1" != bastion ] || die "the bastion cannot be part of a cluster"
}

require_up() { [ -d "$WORKSTATION" ] || die "the lab is down: run '$SELF up' first"; }

exists() { [ -d "$LAB/hosts/$1" ]; }

# running HOST: checks the command line too, since the recorded process ID may have been reused.
running() {
  local pid
  pid=$(cat "$LAB/hosts/$1/pid" 2>/dev/null) && grep -qaP "\\x00(enter|confine|-name)\\x00$1\\x00" "/proc/$pid/cmdline" 2>/dev/null
}

# on HOST COMMAND...: runs the command as root on a host, bypassing the network.
on() {
  local host=$1 kubeconfig=/etc/kubernetes/admin.conf pid; shift
  running "$host" || die "$host is not running"
  if is_guest "$host"; then on_guest "$@"; return; fi
  pid=$(pgrep -P "$(cat "$LAB/hosts/$host/pid")") || die "$host has not booted"
  [ "$(cat "/proc/$pid/comm")" = systemd ] || die "$host has not booted" # or the command would run on this machine
  [ -e "/proc/$pid/root$kubeconfig" ] || [ ! -e "/proc/$pid/root/root/admin.kubeconfig" ] || kubeconfig=/root/admin.kubeconfig
  nsenter -t "$pid" -m -u -i -n -p -r -w env -i HOME=/root PATH=/usr/local/bin:/usr/sbin:/usr/bin \
    CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=1 KUBECONFIG="$kubeconfig" "$@"
}

# put HOST PATH [MODE]: writes stdin to a file, which is private unless the mode says otherwise.
put() { on "$1" install -D -m "${3:-600}" /dev/stdin "$2"; }

# together 'HOST...' COMMAND...: runs the command for all the hosts at once, with the host as its last argument.
together() {
  local hosts=$1 host job jobs=() status=0; shift
  for host in $hosts; do "$@" "$host" & jobs+=($!); done
  for job in "${jobs[@]}"; do wait "$job" || status=1; done
  return "$status"
}

# start HOST: powers on a host that exists, with its disk as it was.
start() {
  if is_guest "$1"; then start_guest; return; fi
  plug "$1"
  setsid -f "$SELF" power "$1" >"$LAB/hosts/$1/log" 2>&1 </dev/null
  (await on "$1" systemctl is-active ssh) || die "$1 did not boot: $(tail -n 5 "$LAB/hosts/$1/log")"
}

# stop HOST: cuts the host's power.
stop() {
  local dir=$LAB/hosts/$1
  if running "$1"; then kill -KILL "$(cat "$dir/pid")"; fi
  remove_cgroups "$1"
  unplug "$1"
  rm -f "$dir/pid"
}

# remove HOST: cuts its power and discards its disk. The next host of that name has new keys.
remove() {
  require_known "${1:-}"
  require_up
  stop "$1"
  rm -rf "$LAB/hosts/${1:?}"
  forget_host "$1"
}

# make_host HOST: makes a host with no images, and starts it.
make_host() {
  local host=$1 dir=$LAB/hosts/$1 name
  require_known "$host"
  require_up
  ! exists "$host" || die "$host exists: run '$SELF remove $host' first"
  mkdir -p "$dir"/{upper/etc/ssh,work,root}
  cp -a "$BASE/home" "$dir/upper"
  install -D -m 644 "$WORKSTATION/.ssh/id_ed25519.pub" "$dir/upper/home/ops/.ssh/authorized_keys"
  chown -R --reference "$BASE/home/ops" "$dir/upper/home/ops"
  echo "$host" >"$dir/upper/etc/hostname"
  private_names >"$dir/upper/etc/hosts"
  # The workstation knows only the Ed25519 key, so a client that prefers ECDSA would see a changed host.
  for name in ed25519 ecdsa; do keygen "$name" "$dir/upper/etc/ssh/ssh_host_${name}_key"; done
  trust_host "$host" "$dir/upper/etc/ssh/ssh_host_ed25519_key.pub"
  if is_guest "$host"; then make_guest_disk; else cp -a "$BASE/var" "$dir/var"; fi
  start "$host"
}

# provision HOST: makes a host that has never been in a cluster, and starts it.
provision() {
  local host=${1:-} images=(pause busybox) name
  make_host "$host"
  await on "$host" ctr version
  case $host in
    bastion) images=(); on bastion systemctl disable --quiet --now kubelet containerd ;;
    cp*) images+=(etcd kube-apiserver kube-controller-manager kube-scheduler) ;;
  esac
  for name in "${images[@]}"; do on "$host" ctr -n k8s.io images import "/opt/images/$name.tar" >/dev/null; done
  [[ $host != cp* ]] || import_chosen_etcd "$host"
}
