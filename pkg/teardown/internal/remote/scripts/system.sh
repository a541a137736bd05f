# The machine, its processes and its systemd units.

print_kernel() {
  uname -s
}

# list_programs NAME...: prints those that are installed.
list_programs() {
  for program; do
    ! command -v "$program" >/dev/null || echo "$program"
  done
}

# list_processes PATTERN: prints the name of each process that matches, unless it is in a pod.
list_processes() {
  grep -lsxE -- "$1" /proc/[0-9]*/comm | while read -r comm; do
    grep -qsE 'kubepods|k8s\.io' "${comm%comm}cgroup" || cat "$comm" 2>/dev/null || :
  done
}

# list_blocked_threads: prints the ID, the status and the cgroups of each thread that waits inside the kernel.
list_blocked_threads() {
  find /proc/[0-9]*/task -maxdepth 2 -name status -exec grep -ls '^State:.D' {} + 2>/dev/null | while read -r status; do
    thread=${status%/status}
    printf '%s\0' "${thread##*/}" "$(cat "$status")" "$(cat "$thread/cgroup")"
  done 2>/dev/null
}

# await_exits PID...: returns when they have all ended, or after about a second.
await_exits() {
  tries=20
  for process; do
    while [ -d "/proc/$process" ]; do
      tries=$((tries - 1))
      [ "$tries" -gt 0 ] || return 0
      sleep 0.05
    done
  done
}

# read_command_line NAME PID: systemd's own process stands in for the program's until it has called exec.
read_command_line() {
  # The kernel cuts names at 15 bytes.
  grep -qsxF -- "$(printf %.15s "$1")" "/proc/$2/comm" || return 0
  cat "/proc/$2/cmdline" 2>/dev/null || :
}

# show_units PROPERTIES UNIT...
show_units() {
  properties=$1
  shift
  systemctl show -p "$properties" -- "$@"
}

# list_unit_files PATTERN...: prints the names of those that are installed. systemctl would read every unit for that.
list_unit_files() {
  for pattern; do
    for folder in /etc /run /usr/local/lib /usr/lib /lib; do
      for file in "$folder"/systemd/system/$pattern; do
        [ ! -e "$file" ] || printf '%s\0' "${file##*/}"
      done
    done
  done
}

# list_live_units PATTERN: prints a line for each that runs, or would after a reboot.
list_live_units() {
  systemctl list-units --no-legend --state active,activating -- "$1"
  systemctl list-unit-files --no-legend --state enabled -- "$1" || :
}

# stop_unit UNIT: passes over one that the machine lacks.
stop_unit() {
  [ "$(systemctl show -p LoadState --value -- "$1")" != loaded ] || systemctl stop -- "$1"
}

# disable_unit UNIT
disable_unit() {
  case $(systemctl is-enabled -- "$1" 2>/dev/null || :) in
    enabled) systemctl disable --quiet -- "$1" ;;
    enabled-runtime) systemctl disable --quiet --runtime -- "$1" ;;
  esac
}

# disable_and_stop_agent UNIT: its kubelet and containerd may outlive it, and are killed. The shims are in the same
# cgroup and must stay, or their containers would get no time to stop. So systemctl kill would not do.
disable_and_stop_agent() {
  disable_unit "$1"
  stop_unit "$1"
  systemctl reset-failed -- "$1" 2>/dev/null || :
  grep -lsxE 'kubelet|containerd' /proc/[0-9]*/comm | while read -r comm; do
    process=${comm%/comm}
    grep -qsF -- ".slice/$1" "$process/cgroup" || continue
    kill -s KILL "${process#/proc/}" 2>/dev/null || :
    await_exits "${process#/proc/}"
  done
}

# disable_and_stop_units UNIT...: does not wait out an API server, which gives every open watch a minute.
disable_and_stop_units() {
  for unit; do
    disable_unit "$unit"
    case $(systemctl is-active -- "$unit" || :) in
      inactive | failed | unknown) ;;
      *)
        if ! timeout 5 systemctl stop -- "$unit"; then
          systemctl kill --signal KILL -- "$unit" || :
          systemctl stop -- "$unit"
        fi
        ;;
    esac
    systemctl reset-failed -- "$unit" 2>/dev/null || :
  done
}

# restart_unit UNIT: first clears the start limit, which a few quick reruns would reach, leaving the unit down.
restart_unit() {
  systemctl reset-failed -- "$1"
  systemctl restart --job-mode=ignore-dependencies -- "$1"
}

# list_pod_cgroups: the roots of both cgroup drivers, in both layouts.
list_pod_cgroups() {
  cd /sys/fs/cgroup 2>/dev/null || return 0
  for group in kubepods kubepods.slice */kubepods */kubepods.slice; do
    [ ! -d "$group" ] || echo "/sys/fs/cgroup/$group"
  done
}

remove_pod_cgroups() {
  ! systemctl is-active --quiet kubepods.slice || systemctl stop kubepods.slice
  list_pod_cgroups | while read -r group; do
    find "$group" -depth -type d -delete 2>/dev/null || :
  done
}

reboot_machine() {
  systemctl reboot
}
