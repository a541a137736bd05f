# shellcheck shell=bash disable=SC2034
# What both kinds of cluster have in common.

# A host shares its disk, swap and kernel log with the machine that runs the lab.
# It reports every 2 seconds, so that its loss can be noticed in 20.
KUBELET_SETTINGS='cgroupDriver: cgroupfs
failSwapOn: false
featureGates: {KubeletInUserNamespace: true}
imageGCHighThresholdPercent: 100
nodeLeaseDurationSeconds: 8
nodeStatusUpdateFrequency: 2s
evictionHard: {nodefs.available: "0%", imagefs.available: "0%"}'

# require_containerd HOST: a host that was made to be a controller or an etcd has it disabled, and no images.
require_containerd() {
  on "$1" systemctl --quiet is-enabled containerd || die "$1 was not made to be a Node: run '$SELF remove $1' first"
}

pod_subnet() { echo "10.244.${IP[$1]##*.}.0/24"; }

# encryption_config: prints one with a new key.
encryption_config() {
  cat <<-CONF
	apiVersion: apiserver.config.k8s.io/v1
	kind: EncryptionConfiguration
	resources:
	  - resources: [secrets]
	    providers:
	      - aescbc: {keys: [{name: key1, secret: "$(head -c 32 /dev/urandom | base64)"}]}
	      - identity: {}
	CONF
}

# hand_over_kubeconfig: makes stdin the workstation's kubeconfig.
hand_over_kubeconfig() { install -D -m 600 /dev/stdin "$WORKSTATION/.kube/config"; }
