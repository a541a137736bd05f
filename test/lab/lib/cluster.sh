# shellcheck shell=bash
# The cluster, made by kubeadm.

configure_pod_network() {
  on "$1" mkdir -p /etc/cni/net.d
  on "$1" tee /etc/cni/net.d/10-lab.conflist >/dev/null <<-CONF
	{"cniVersion":"0.4.0","name":"lab","plugins":[{"type":"bridge","bridge":"cni0","isGateway":true,"ipMasq":true,
	 "ipam":{"type":"host-local","subnet":"10.244.${IP[$1]##*.}.0/24","routes":[{"dst":"0.0.0.0/0"}]}}]}
	CONF
}

# logged HOST COMMAND...: runs a talkative command on the host, and shows the end of its output if it fails.
logged() {
  local log=$LAB/hosts/$1/kubeadm.log
  on "$@" >"$log" 2>&1 || { tail -n 20 "$log" >&2; die "kubeadm failed on $1"; }
}

# create: `kubeadm init` on cp1, with a new CA each time, and the workstation's kubeconfig.
create() {
  configure_pod_network cp1
  on cp1 tee /root/kubeadm.yaml >/dev/null <<-CONF
	apiVersion: kubeadm.k8s.io/v1beta4
	kind: InitConfiguration
	skipPhases: [addon]
	patches: {directory: /opt/patches}
	nodeRegistration: {ignorePreflightErrors: [SystemVerification]}
	timeouts: {kubeletHealthCheck: 60s, controlPlaneComponentHealthCheck: 180s}
	---
	apiVersion: kubeadm.k8s.io/v1beta4
	kind: ClusterConfiguration
	kubernetesVersion: v$KUBERNETES_VERSION
	controlPlaneEndpoint: $API_NAME:6443
	etcd: {local: {imageTag: $ETCD_TAG}}
	---
	apiVersion: kubelet.config.k8s.io/v1beta1
	kind: KubeletConfiguration
	cgroupDriver: cgroupfs
	failSwapOn: false
	featureGates: {KubeletInUserNamespace: true}
	imageGCHighThresholdPercent: 100
	evictionHard: {nodefs.available: "0%", imagefs.available: "0%"}
	CONF
  logged cp1 kubeadm init --config /root/kubeadm.yaml
  on cp1 cat /etc/kubernetes/admin.conf | install -D -m 600 /dev/stdin "$WORKSTATION/.kube/config"
}

# join HOST: `kubeadm join`, as a control plane for cp2 and cp3. Provisions the host if it is new.
join() {
  local host=$1 command key
  [ -d "$LAB/hosts/$host" ] || provision "$host"
  configure_pod_network "$host"
  command="$(on cp1 kubeadm token create --print-join-command) --ignore-preflight-errors=SystemVerification"
  if [[ $host == cp* ]]; then
    key=$(on cp1 kubeadm init phase upload-certs --upload-certs --config /root/kubeadm.yaml 2>/dev/null | tail -n 1)
    command+=" --control-plane --patches /opt/patches --certificate-key $key"
  fi
  logged "$host" sh -c "$command"
  await "$SELF" on cp1 kubectl get "node/$host"
  on cp1 kubectl wait --for=condition=Ready --timeout=120s "node/$host" >/dev/null
  say "$host has joined and is Ready"
}
