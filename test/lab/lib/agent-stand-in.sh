#!/bin/bash
# Stands in for k3s, rke2 or k0s, by the name that it is installed under. It joins at every start, writes the files
# that the real program would, and runs the real containerd and kubelet. It reads none of the distribution's
# configuration, which is there for a teardown to read: the lab tells it the same in /opt/stand-in/settings.
# shellcheck disable=SC2154 # the settings assign these
set -euo pipefail
name=${0##*/}
[ "$1" != ctr ] || exec /opt/ctr "${@:2}"
# shellcheck source=/dev/null
source /opt/stand-in/settings

write() { install -D -m 600 /dev/stdin "$1"; }

# check_password: does what a server does. It stores the hash of a name's first password, and refuses any other.
check_password() {
  local file=/etc/rancher/node/password secret=$HOSTNAME.node-password.$name hash stored
  local kubectl=(kubectl --kubeconfig /opt/stand-in/server.conf --namespace kube-system)
  [ -e $file ] || head -c 16 /dev/urandom | base64 | write $file
  hash=$(sha256sum <$file)
  stored=$("${kubectl[@]}" get secret "$secret" --ignore-not-found -o 'jsonpath={.data.hash}' | base64 -d)
  [ -n "$stored" ] || "${kubectl[@]}" create secret generic "$secret" --from-literal "hash=$hash"
  [ "${stored:-$hash}" = "$hash" ] || { echo "Node password rejected" >&2; exit 1; }
}

# kubeconfig SERVER CA USER
kubeconfig() {
  echo "{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
    clusters: [{name: c, cluster: {server: '$1', tls-server-name: $api, $2}}], users: [{name: u, user: {$3}}]}"
}

join_as_rancher() {
  local agent=$data/agent
  bin=$data/data/0123abcd/bin images=$agent/images cni=/etc/cni/net.d
  config=$agent/etc/containerd/config.toml store=$agent/containerd state=/run/k3s/containerd socket=/run/k3s/containerd/containerd.sock
  kubelet_config=$agent/etc/kubelet.conf.d/00-$name-defaults.conf
  flags=(--kubeconfig "$agent/kubelet.kubeconfig" --config-dir "${kubelet_config%/*}" "--version=$version+${name}1")
  [ "$name" != k3s ] || cni=$agent/etc/cni/net.d
  check_password
  write "$agent/server-ca.crt" </opt/stand-in/ca.crt
  write "$agent/client-kubelet.crt" </opt/stand-in/node.crt
  write "$agent/client-kubelet.key" </opt/stand-in/node.key
  write "$agent/etc/$name-agent-load-balancer.json" <<<"{\"ServerURL\": \"https://$api:6443\"}"
  kubeconfig https://127.0.0.1:6444 "certificate-authority: $agent/server-ca.crt" \
    "client-certificate: $agent/client-kubelet.crt, client-key: $agent/client-kubelet.key" | write "$agent/kubelet.kubeconfig"
  socat TCP-LISTEN:6444,bind=127.0.0.1,fork,reuseaddr "TCP:$api:6443" &
  stopped+=($!)
}

join_as_k0s() {
  bin=$data/bin images=$data/images cni=/etc/cni/net.d
  config=/etc/k0s/containerd.toml store=$data/containerd state=/run/k0s/containerd socket=/run/k0s/containerd.sock
  kubelet_config=/run/k0s/kubelet/config.yaml
  flags=(--kubeconfig "$data/kubelet.conf" --bootstrap-kubeconfig "$data/kubelet-bootstrap.conf" --cert-dir "$root/pki"
    --config "$kubelet_config" "--version=$version+k0s")
  kubeconfig "https://$api:6443" "certificate-authority-data: $(base64 -w0 /opt/stand-in/ca.crt)" \
    "token: $(cat /opt/stand-in/token)" | write "$data/kubelet-bootstrap.conf"
}

run_containerd() {
  local image ctr=("$bin/ctr" --address "$socket")
  [ "$name" != k0s ] || ctr[0]=/opt/ctr
  { cat /etc/containerd/config.toml; echo "  conf_dir = \"$cni\""; } | write "$config"
  write "$cni/10-lab.conflist" <<<'{"cniVersion":"0.4.0","name":"lab","plugins":[{"type":"bridge","bridge":"cni0",
    "isGateway":true,"ipMasq":true,"ipam":{"type":"host-local","subnet":"'"$subnet"'","routes":[{"dst":"0.0.0.0/0"}]}}]}'
  PATH=$bin:$PATH
  containerd --config "$config" --address "$socket" --root "$store" --state "$state" &
  daemons+=($!)
  until "${ctr[@]}" version >/dev/null 2>&1; do sleep 0.1; done
  for image in pause busybox; do
    [ ! -e "$images/$image.tar" ] || continue
    "${ctr[@]}" --namespace k8s.io images import "/opt/images/$image.tar"
    write "$images/$image.tar" <"/opt/images/$image.tar"
  done
}

run_kubelet() {
  printf 'apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n%s\n' "$kubelet_settings" | write "$kubelet_config"
  kubelet "${flags[@]}" --root-dir "$root" --container-runtime-endpoint "unix://$socket" &
  daemons+=($!)
}

# Under rke2's name it leaves the kubelet and containerd running when it is stopped, as after a crash.
stop() {
  [ "$name" = rke2 ] || stopped+=("${daemons[@]}")
  kill "${stopped[@]}" || :
  wait "${stopped[@]}" || :
}

stopped=() daemons=()
trap stop EXIT
trap exit TERM
if [ "$name" = k0s ]; then join_as_k0s; else join_as_rancher; fi
run_containerd
run_kubelet
wait -n
