# etcdctl, which gets an empty environment: an ETCDCTL_ variable that repeats a flag is fatal to it.

# etcdctl_on_machine FOLDER ARGUMENT...: looks for it in etcd's own folder too.
etcdctl_on_machine() {
  PATH=$PATH:$1
  shift
  if ! command -v etcdctl >/dev/null; then
    echo "it lacks etcdctl" >&2
    return 1
  fi
  env -i PATH="$PATH" ETCDCTL_API=3 etcdctl "$@"
}

# etcdctl_in_pod DATA-IN-POD DATA-ON-MACHINE ARGUMENT...: of the machine's etcd pods, it enters the one in which
# the member's data folder shows.
etcdctl_in_pod() {
  in_pod=$1 on_machine=$2 namespace=
  shift 2
  # shellcheck disable=SC2013 # these paths hold no spaces
  for comm in $(grep -lsx etcd /proc/[0-9]*/comm); do
    process=${comm%/comm}
    # shellcheck disable=SC3013 # POSIX has had -ef since 2024, and every shell for longer
    [ ! "$process/root$in_pod" -ef "$on_machine" ] || namespace=$process/ns/mnt
  done
  if [ -z "$namespace" ]; then
    echo "its etcd is not running" >&2
    return 1
  fi
  env -i PATH="$PATH" ETCDCTL_API=3 nsenter --mount="$namespace" -- etcdctl "$@"
}
