# shellcheck shell=bash
# A cluster made by kubeadm.

ENCRYPTION=/etc/kubernetes/enc

# prepare_node HOST: provisions it if it is new, and gives it a pod network.
prepare_node() {
  exists "$1" || provision "$1"
  require_containerd "$1"
  on "$1" test ! -e /etc/systemd/system/kubelet.service || die "$1 has the hard way's kubelet unit: run '$SELF remove $1' first"
  if is_kubespray; then link_pki "$1"; fi
  if has_addons; then prepare_for_addons "$1"; return; fi
  put "$1" /etc/cni/net.d/10-lab.conflist 644 <<-CONF
	{"cniVersion":"0.4.0","name":"lab","plugins":[{"type":"bridge","bridge":"cni0","isGateway":true,"ipMasq":true,
	 "ipam":{"type":"host-local","subnet":"$(pod_subnet "$1")","routes":[{"dst":"0.0.0.0/0"}]}}]}
	CONF
}

# logged HOST COMMAND...: runs a talkative command on the host, and shows the end of its output if it fails.
logged() {
  local log=$LAB/hosts/$1/kubeadm.log
  on "$@" >"$log" 2>&1 || { tail -n 20 "$log" >&2; die "kubeadm failed on $1"; }
}

# run_external_etcd HOST: a single member with a CA of its own, and cp1's certificate for it.
run_external_etcd() {
  local name
  # shellcheck disable=SC2034 # units.sh reads it
  ETCD_MEMBERS=("$1")
  ! exists "$1" || require_unused "$1"
  make_server "$1"
  new_ca
  issue kube-api-server /CN=etcd "$(for_members IP:ADDRESS)"
  issue client /CN=kube-apiserver-etcd-client
  run_etcd "$1"
  copy_pki cp1 /etc/kubernetes/pki/etcd ca.crt
  for name in crt key; do put cp1 "/etc/kubernetes/pki/apiserver-etcd-client.$name" <"$PKI/client.$name"; done
}

check_etcd_options() {
  [[ ${LAB_ETCD_DATA:-/default} =~ ^(/[[:alnum:]._-]+)+$ ]] || die "LAB_ETCD_DATA must be a plain absolute path, such as /srv/etcd"
  [ -n "${LAB_EXTERNAL_ETCD:-}" ] || return 0
  require_private "$LAB_EXTERNAL_ETCD"
  [ "$LAB_EXTERNAL_ETCD" != cp1 ] || die "LAB_EXTERNAL_ETCD must be another host than cp1"
  [ -z "${LAB_ETCD_DATA:-}" ] || die "set LAB_ETCD_DATA or LAB_EXTERNAL_ETCD, not both"
}

# create: `kubeadm init` on cp1, with a new CA and encryption key each time, and the workstation's kubeconfig.
create() {
  local etcd pki=/etc/kubernetes/pki
  etcd="local: {imageTag: $(etcd_tag), dataDir: ${LAB_ETCD_DATA:-/var/lib/etcd}}"
  check_etcd_options
  # kubeadm would refuse too, but only after the running cluster's encryption key had been replaced.
  ! exists cp1 || on cp1 test ! -e /etc/kubernetes/manifests/kube-apiserver.yaml || die "cp1 is already a control plane"
  rm -f "$LAB/hosts/addons" "$LAB/hosts/kubespray"
  prepare_node cp1
  endpoint cp1
  if [ -n "${LAB_EXTERNAL_ETCD:-}" ]; then
    run_external_etcd "$LAB_EXTERNAL_ETCD"
    etcd="external: {endpoints: ['$(for_members https://ADDRESS:2379)'], caFile: $pki/etcd/ca.crt,
      certFile: $pki/apiserver-etcd-client.crt, keyFile: $pki/apiserver-etcd-client.key}"
  fi
  if [ -n "${LAB_KUBESPRAY:-}" ]; then
    run_kubespray_members "$LAB_KUBESPRAY"
    pki=/etc/kubernetes/ssl
    etcd="external: {endpoints: ['$(for_members https://ADDRESS:2379 | sed "s/,/', '/g")'], caFile: $KUBESPRAY_ETCD_PKI/ca.pem,
      certFile: $KUBESPRAY_ETCD_PKI/node-cp1.pem, keyFile: $KUBESPRAY_ETCD_PKI/node-cp1-key.pem}"
  fi
  encryption_config | put cp1 "$ENCRYPTION/config.yaml"
  put cp1 /root/kubeadm.yaml 644 <<-CONF
	apiVersion: kubeadm.k8s.io/v1beta4
	kind: InitConfiguration
	skipPhases: [addon]
	patches: {directory: /opt/patches}
	nodeRegistration: {ignorePreflightErrors: [SystemVerification, ExternalEtcdVersion]}
	timeouts: {kubeletHealthCheck: 60s, controlPlaneComponentHealthCheck: 180s}
	---
	apiVersion: kubeadm.k8s.io/v1beta4
	kind: ClusterConfiguration
	kubernetesVersion: v$KUBERNETES_VERSION
	controlPlaneEndpoint: $API_NAME:6443
	certificatesDir: $pki
	networking: {podSubnet: 10.244.0.0/16}
	etcd: {$etcd}
	controllerManager:
	  extraArgs:
	    - {name: node-monitor-grace-period, value: 20s}
	    - {name: node-monitor-period, value: 1s}
	    - {name: pvclaimbinder-sync-period, value: 1s}
	apiServer:
	  extraArgs: [{name: encryption-provider-config, value: $ENCRYPTION/config.yaml}]
	  extraVolumes: [{name: enc, hostPath: $ENCRYPTION, mountPath: $ENCRYPTION, readOnly: true, pathType: DirectoryOrCreate}]
	---
	apiVersion: kubelet.config.k8s.io/v1beta1
	kind: KubeletConfiguration
	$KUBELET_SETTINGS
	---
	apiVersion: kubeproxy.config.k8s.io/v1alpha1
	kind: KubeProxyConfiguration
	conntrack: {maxPerCore: 0} # the limit is the whole machine's
	CONF
  logged cp1 kubeadm init --config /root/kubeadm.yaml
  on cp1 cat /etc/kubernetes/admin.conf | hand_over_kubeconfig
}

# certificate_key CONTROL-PLANE: uploads its PKI, and prints the key to it. Only the first has a kubeadm.yaml, so ask the cluster.
certificate_key() {
  on "$1" kubectl -n kube-system get configmap kubeadm-config -o 'jsonpath={.data.ClusterConfiguration}' | put "$1" /run/cluster.yaml
  logged "$1" kubeadm init phase upload-certs --upload-certs --config /run/cluster.yaml
  tail -n 1 "$LAB/hosts/$1/kubeadm.log"
}

# mirror_pods_run HOST: there is one for each of its manifests, and it is Running.
mirror_pods_run() {
  local manifests phases
  manifests=$(on "$1" find /etc/kubernetes/manifests -name '*.yaml' -printf 'Running\n')
  phases=$(on "$1" kubectl -n kube-system get pods -l tier=control-plane --field-selector "spec.nodeName=$1" \
    -o 'jsonpath={range .items[*]}{.status.phase}{"\n"}{end}') && [ "$phases" = "$manifests" ]
}

await_control_plane() {
  local pki=/etc/kubernetes/pki/etcd
  if on "$1" test -e /etc/kubernetes/manifests/etcd.yaml; then
    # A learner refuses the read that this makes.
    await on "$1" etcdctl --endpoints https://127.0.0.1:2379 --cacert $pki/ca.crt \
      --cert $pki/healthcheck-client.crt --key $pki/healthcheck-client.key endpoint health
  fi
  await on "$1" kubectl --server "https://${IP[$1]}:6443" get --raw /readyz
  await mirror_pods_run "$1"
}

# is_signed CONTROL-PLANE JOIN-COMMAND: until the controller has signed for the token, kubeadm backs off for 5 seconds.
is_signed() {
  local token=${2#*--token }
  on "$1" kubectl -n kube-public get configmap cluster-info -o yaml | grep -F "jws-kubeconfig-${token%%.*}"
}

# join HOST: `kubeadm join`, as a control plane for cp1 to cp3. Provisions the host if it is new.
join() {
  local host=${1:-} via=${LAB_VIA:-$(endpoint_host)} command
  require_private "$host"
  [ "$host" != "$(endpoint_host)" ] || die "$API_NAME leads to $host itself: run '$SELF endpoint HOST' with a control plane that is up"
  prepare_node "$host"
  command="$(on "$via" kubeadm token create --print-join-command) --ignore-preflight-errors=SystemVerification,ExternalEtcdVersion"
  await is_signed "$via" "$command"
  if [[ $host == cp* ]]; then
    command+=" --control-plane --patches /opt/patches --certificate-key $(certificate_key "$via")"
    on "$via" cat "$ENCRYPTION/config.yaml" | put "$host" "$ENCRYPTION/config.yaml"
  fi
  logged "$host" sh -c "$command"
  await on "$via" kubectl get "node/$host"
  on "$via" kubectl wait --for=condition=Ready --timeout=5m "node/$host" >/dev/null
  if [[ $host == cp* ]]; then await_control_plane "$host"; fi
  say "$host has joined and is Ready"
}

# The base system's etcd is Debian's 3.4. kubeadm itself would install 3.6, whose image is there only in a lab that asked for it.
NEW_ETCD_IMAGE=opt/images/etcd-3.6.tar

etcd_tag() { if [ -e "$BASE/$NEW_ETCD_IMAGE" ]; then echo 3.6.17-0; else echo "$ETCD_TAG"; fi; }

choose_etcd() {
  local bin root
  rm -f "$BASE/$NEW_ETCD_IMAGE"
  [ "${LAB_ETCD:-3.4}" != 3.4 ] || return 0
  [ "$LAB_ETCD" = 3.6 ] || die "LAB_ETCD is 3.4 or 3.6"
  bin=$("$HERE/../tools/install" etcd-3.6)
  root=$(rootfs)
  install -D -t "$root/usr/local/bin" "$bin"/{etcd,etcdctl} # kubeadm's image has no etcdutl either
  image lab.internal/etcd-3.6:1 null "$root"
}

# import_chosen_etcd HOST
import_chosen_etcd() {
  [ -e "$BASE/$NEW_ETCD_IMAGE" ] || return 0
  on "$1" ctr -n k8s.io images import "/$NEW_ETCD_IMAGE" >/dev/null
  on "$1" ctr -n k8s.io images tag lab.internal/etcd-3.6:1 "registry.k8s.io/etcd:$(etcd_tag)" >/dev/null
  on "$1" install /dev/stdin /usr/local/bin/etcdutl <"$("$HERE/../tools/install" etcd-3.6)/etcdutl"
}
