# shellcheck shell=bash
# A cluster with the layout of "Kubernetes the Hard Way": plain units, and controllers that are not Nodes.

issue_control_plane() {
  new_ca
  issue admin /O=system:masters/CN=admin
  issue service-accounts /CN=service-accounts
  issue kube-api-server /CN=kubernetes "DNS:$API_NAME,DNS:kubernetes,DNS:kubernetes.default,DNS:kubernetes.default.svc,IP:10.32.0.1,$(for_members DNS:HOST,IP:ADDRESS)"
  local name
  for name in kube-controller-manager kube-scheduler kube-proxy; do issue "$name" "/CN=system:$name"; done
  encryption_config >"$PKI/encryption-config.yaml"
}

# install_controller HOST: up to an API server that answers. What starts before that backs off for seconds.
install_controller() {
  local host=$1 name
  make_server "$host"
  run_etcd "$host"
  copy_pki "$host" /var/lib/kubernetes {ca,kube-api-server,service-accounts}.{crt,key} encryption-config.yaml
  run_units "$host" kube-apiserver
  kubeconfig admin admin 127.0.0.1 | put "$host" /root/admin.kubeconfig
  for name in kube-controller-manager kube-scheduler; do
    kubeconfig "$name" "system:$name" | put "$host" "/var/lib/kubernetes/$name.kubeconfig"
  done
  render "$host" /etc/kubernetes/config configs/kube-scheduler.yaml
  await on "$host" kubectl get --raw /readyz
}

install_worker() {
  local host=$1 name
  exists "$host" || provision "$host"
  on "$host" systemctl stop kubelet # the package's, which keeps trying to start
  issue "$host" "/O=system:nodes/CN=system:node:$host" "DNS:$host,IP:${IP[$host]}"
  on "$host" mkdir -p /var/lib/kubernetes /run/kubernetes
  render "$host" /etc/cni/net.d configs/{10-bridge,99-loopback}.conf
  copy_pki "$host" /var/lib/kubelet ca.crt
  for name in crt key; do put "$host" "/var/lib/kubelet/kubelet.$name" <"$PKI/$host.$name"; done
  kubeconfig "$host" "system:node:$host" | put "$host" /var/lib/kubelet/kubeconfig
  render "$host" /var/lib/kubelet configs/kubelet-config.yaml
  kubeconfig kube-proxy system:kube-proxy | put "$host" /var/lib/kube-proxy/kubeconfig
  render "$host" /var/lib/kube-proxy configs/kube-proxy-config.yaml
}

run_controller() { run_units "$1" kube-controller-manager kube-scheduler; }

run_worker() {
  run_units "$1" kubelet kube-proxy
  await on "$1" sh -c 'iptables-save -t nat | grep -q "^-A KUBE-SEP-"'
}

# schedulable NODE: it is Ready, and has lost the taint that says otherwise.
schedulable() {
  [ "$(on cp1 kubectl get node "$1" -o 'jsonpath={.status.conditions[?(@.type=="Ready")].status}{.spec.taints}')" = True ]
}

# by_role CONTROLLER-FUNCTION WORKER-FUNCTION HOST
by_role() { if [[ " ${ETCD_MEMBERS[*]} " == *" $3 "* ]]; then "$1" "$3"; else "$2" "$3"; fi; }

# hard_way CONTROLLER[,CONTROLLER...] WORKER...: with a new CA each time, and the workstation's kubeconfig.
hard_way() {
  local hosts host
  (($# >= 2)) || die "usage: lab hard-way CONTROLLER[,CONTROLLER...] WORKER..."
  IFS=, read -ra ETCD_MEMBERS <<<"$1"
  hosts=("${ETCD_MEMBERS[@]}" "${@:2}")
  for host in "${hosts[@]}"; do require_private "$host"; done
  [ "${ETCD_MEMBERS[0]:-}" = cp1 ] || die "the first controller must be cp1"
  [ -z "$(printf '%s\n' "${hosts[@]}" | sort | uniq -d)" ] || die "name each host once"
  require_up
  for host in "${hosts[@]}"; do
    exists "$host" || continue
    require_unused "$host"
    by_role true require_containerd "$host"
  done

  endpoint cp1
  issue_control_plane
  together "${hosts[*]}" by_role install_controller install_worker
  together "${hosts[*]}" by_role run_controller run_worker
  on cp1 kubectl create -f - <"$HERE/hard-way/configs/kubelet-access.yaml" >/dev/null
  for host in "${@:2}"; do await schedulable "$host"; done
  await on cp1 kubectl get serviceaccount/default configmap/kube-root-ca.crt
  kubeconfig admin admin "$API_NAME" kubernetes-the-hard-way | hand_over_kubeconfig
  say "the cluster is built, and its Nodes are Ready"
}

# hard_way_join WORKER: into the cluster that hard_way built last.
hard_way_join() {
  require_private "${1:-}"
  find_openssl
  ! exists "$1" || require_unused "$1"
  install_worker "$1"
  run_worker "$1"
  await schedulable "$1"
}
