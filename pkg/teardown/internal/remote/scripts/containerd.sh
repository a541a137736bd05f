# containerd's client. Each function takes the socket first, and reaches Kubernetes's containers and no others.

use_containerd() {
  export CONTAINERD_ADDRESS="$1" CONTAINERD_NAMESPACE=k8s.io
}

containerd_print_cni_folder() {
  containerd config dump 2>/dev/null | grep conf_dir || :
}

# containerd_list_containers SOCKET [FILTER...]: prints nothing on a machine that has no containerd at all.
containerd_list_containers() {
  use_containerd "$1"
  shift
  if ! command -v ctr >/dev/null; then
    [ -S "$CONTAINERD_ADDRESS" ] || return 0
    echo "ctr is not installed" >&2
    return 1
  fi
  if [ -S "$CONTAINERD_ADDRESS" ] || systemctl is-enabled --quiet containerd.service 2>/dev/null; then
    ctr containers list --quiet "$@"
  fi
}

# containerd_describe_containers SOCKET ID...: passes over one that has gone meanwhile.
containerd_describe_containers() {
  use_containerd "$1"
  shift
  for id; do
    ctr containers info "$id" 2>/dev/null || :
  done
}

# containerd_list_tasks SOCKET
containerd_list_tasks() {
  use_containerd "$1"
  ctr tasks list
}

# containerd_list_sandboxes SOCKET: waits for containerd to answer. An old one has no such list.
containerd_list_sandboxes() {
  use_containerd "$1"
  ctr version >/dev/null
  ctr sandboxes list 2>/dev/null || :
}

# containerd_signal SOCKET SIGNAL {ID PID}...: starting ctr for each would take most of a teardown's time, so that
# is left for a process that is not in its container's cgroup, as under a VM.
containerd_signal() {
  use_containerd "$1"
  signal=$2
  shift 2
  while [ $# -gt 0 ]; do
    if ! grep -qsF -- "$1" "/proc/$2/cgroup" || ! kill -s "$signal" "$2"; then echo "$1"; fi
    shift 2
  done 2>/dev/null | xargs -r -n 1 -P 8 timeout 20 ctr tasks kill --signal "$signal" >/dev/null 2>&1 || :
}

# containerd_remove_all SOCKET: ctr complains of tasks that did go, so only a listing afterwards counts.
containerd_remove_all() {
  use_containerd "$1"
  exec 2>&1
  ctr tasks list --quiet | xargs -r -n 16 -P 4 timeout 60 ctr tasks delete --force || :
  ctr containers list --quiet | xargs -r -n 32 -P 4 ctr containers delete || :
}
