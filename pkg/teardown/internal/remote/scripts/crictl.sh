# The client of any other runtime than containerd. Each function takes the CRI socket first.

# The variables win over crictl's own configuration, which may name another runtime.
use_cri() {
  export CONTAINER_RUNTIME_ENDPOINT="unix://$1" IMAGE_SERVICE_ENDPOINT="unix://$1"
}

# crictl_list_ids SOCKET: those of the containers and of the sandboxes.
crictl_list_ids() {
  use_cri "$1"
  if [ ! -S "$1" ]; then
    echo "nothing listens at $1" >&2
    return 1
  fi
  crictl --timeout 30s ps --all --quiet
  crictl --timeout 30s pods --quiet
}

# crictl_list_containers SOCKET
crictl_list_containers() {
  use_cri "$1"
  crictl --timeout 30s ps --all --output json
}

# crictl_describe_containers SOCKET: passes over one that has gone meanwhile.
crictl_describe_containers() {
  use_cri "$1"
  ids=$(crictl --timeout 30s ps --all --quiet)
  for id in $ids; do
    crictl --timeout 30s inspect --output json "$id" 2>/dev/null || :
  done
}

# crictl_stop SOCKET SECONDS ID...: does not wait. Each client is ended after a minute, long after the runtime
# has sent the signal, so none outlasts a run that was interrupted.
crictl_stop() {
  use_cri "$1"
  seconds=$2
  shift 2
  for id; do
    timeout 60 crictl --timeout 30s stop --timeout "$seconds" "$id" >/dev/null 2>&1 &
  done
}

# crictl_remove_pods SOCKET: a pod's containers go with it. Only a listing afterwards counts.
crictl_remove_pods() {
  use_cri "$1"
  crictl --timeout 30s pods --quiet | xargs -r -n 1 -P 4 crictl --timeout 60s rmp --force >/dev/null || :
}
