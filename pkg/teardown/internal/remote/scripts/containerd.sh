# containerd's client. Each function takes the socket first, and reaches Kubernetes's containers and no others.
# CTR is the command for ctr, which may have two words, as "k0s ctr" has.

use_containerd() {
  ctr=$2
  export CONTAINERD_ADDRESS="$1" CONTAINERD_NAMESPACE=k8s.io CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=1
}

containerd_print_cni_folder() {
  containerd config dump 2>/dev/null | grep conf_dir || :
}

# containerd_list_containers SOCKET CTR [FILTER...]: prints nothing on a machine that has no containerd at all.
containerd_list_containers() {
  use_containerd "$1" "$2"
  shift 2
  if ! command -v "${ctr%% *}" >/dev/null; then
    [ -S "$CONTAINERD_ADDRESS" ] || return 0
    echo "ctr is not installed" >&2
    return 1
  fi
  if [ -S "$CONTAINERD_ADDRESS" ] || systemctl is-enabled --quiet containerd.service 2>/dev/null; then
    $ctr containers list --quiet "$@"
  fi
}

# containerd_describe_containers SOCKET CTR ID...: passes over one that has gone meanwhile.
containerd_describe_containers() {
  use_containerd "$1" "$2"
  shift 2
  for id; do
    $ctr containers info "$id" 2>/dev/null || :
  done
}

# containerd_list_tasks SOCKET CTR
containerd_list_tasks() {
  use_containerd "$1" "$2"
  $ctr tasks list
}

# containerd_list_sandboxes SOCKET CTR: prints a table, or nothing where containerd is too old to keep such records.
containerd_list_sandboxes() {
  use_containerd "$1" "$2"
  [ ! -S "$1" ] || $ctr sandboxes list 2>/dev/null || :
}

# containerd_list_shims SOCKET: prints their process IDs. Those of a cluster that runs inside a container
# have the same arguments, but not the machine's PID namespace.
containerd_list_shims() {
  grep -lsx containerd-shim /proc/[0-9]*/comm | while read -r comm; do
    process=${comm%/comm}
    # shellcheck disable=SC3013 # POSIX has had -ef since 2024, and every shell for longer
    [ "$process/ns/pid" -ef /proc/self/ns/pid ] || continue
    if grep -qszxF k8s.io "$process/cmdline" && grep -qszxF -e "$1" -e "${1#/var}" "$process/cmdline"; then
      echo "${process#/proc/}"
    fi
  done
}

# containerd_await SOCKET CTR
containerd_await() {
  use_containerd "$1" "$2"
  $ctr version >/dev/null
}

# containerd_signal SOCKET CTR SIGNAL {ID PID}...: starting ctr for each would take most of a teardown's time, so that
# is left for a process that is not in its container's cgroup, as under a VM.
# shellcheck disable=SC2086 # CTR is split into its words
containerd_signal() {
  use_containerd "$1" "$2"
  signal=$3
  shift 3
  while [ $# -gt 0 ]; do
    if ! grep -qsF -- "$1" "/proc/$2/cgroup" || ! kill -s "$signal" "$2"; then echo "$1"; fi
    shift 2
  done 2>/dev/null | xargs -r -n 1 -P 8 timeout 20 $ctr tasks kill --signal "$signal" >/dev/null 2>&1 || :
}

# containerd_delete_tasks SOCKET CTR ID...: ctr complains of tasks that did go, so only a listing afterwards counts.
# shellcheck disable=SC2086 # CTR is split into its words
containerd_delete_tasks() {
  use_containerd "$1" "$2"
  shift 2
  printf '%s\n' "$@" | xargs -r -n 16 -P 4 timeout 60 $ctr tasks delete --force 2>&1 || :
}

# containerd_delete_containers SOCKET CTR
# shellcheck disable=SC2086 # CTR is split into its words
containerd_delete_containers() {
  use_containerd "$1" "$2"
  $ctr containers list --quiet | xargs -r -n 32 -P 4 $ctr containers delete 2>&1 || :
}

# containerd_delete_remnants SOCKET CTR SANDBOX...: is for when no container is left, so that no shim has work.
# shellcheck disable=SC2086 # CTR is split into its words
containerd_delete_remnants() {
  use_containerd "$1" "$2"
  containerd_list_shims "$1" | while read -r shim; do kill -s KILL "$shim" || :; done
  shift 2
  printf '%s\n' "$@" | xargs -r -n 32 -P 4 timeout 60 $ctr sandboxes remove --force >/dev/null || :
}

# containerd_start_alone UNIT AGENT-UNIT PROGRAMS ARGUMENT...: runs an agent's containerd without the agent, as a unit
# that has no file. If a run is interrupted and the agent is started again, systemd first stops this one.
containerd_start_alone() {
  unit=$1 agent=$2 programs=$3
  shift 3
  ! systemctl is-active --quiet -- "$unit" || return 0
  systemd-run --quiet --collect --unit "$unit" --setenv "PATH=$programs:$PATH" \
    -p Type=notify -p KillMode=process -p Delegate=yes -p "Conflicts=$agent" -p "After=$agent" \
    -- "$programs/containerd" "$@"
}
