# flannel over VXLAN, and local-path-provisioner with the storage class local-path. kubeadm installs kube-proxy.
apiVersion: v1
kind: ServiceAccount
metadata: {name: addons, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: addons}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: addons, namespace: kube-system}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: addons, namespace: kube-system}
data:
  net-conf.json: '{"Network": "10.244.0.0/16", "Backend": {"Type": "vxlan"}}'
  # forceAddress takes over a cni0 that the lab's own network has left.
  10-flannel.conflist: >-
    {"name": "cbr0", "cniVersion": "0.3.1", "plugins": [
    {"type": "flannel", "delegate": {"isDefaultGateway": true, "hairpinMode": true, "forceAddress": true}},
    {"type": "portmap", "capabilities": {"portMappings": true}}]}
  config.json: '{"nodePathMap": [{"node": "DEFAULT_PATH_FOR_NON_LISTED_NODES", "paths": ["/var/local-path"]}]}'
  setup: mkdir -p "$VOL_DIR"
  teardown: rm -r "$VOL_DIR"
  helperPod.yaml: '{apiVersion: v1, kind: Pod, metadata: {name: helper}, spec: {containers: [{name: helper, image: "lab.internal/busybox:1"}]}}'
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: flannel, namespace: kube-system}
spec:
  selector: {matchLabels: {app: flannel}}
  template:
    metadata: {labels: {app: flannel}}
    spec:
      hostNetwork: true
      serviceAccountName: addons
      priorityClassName: system-node-critical
      tolerations: [{operator: Exists, effect: NoSchedule}]
      containers:
        - name: flannel
          image: lab.internal/addons:1
          command: [flanneld, --ip-masq, --kube-subnet-mgr, --iface=eth0, --net-config-path=/config/net-conf.json]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            # Through the Service, its first try would race with kube-proxy's start.
            - {name: KUBERNETES_SERVICE_HOST, value: api.lab.internal}
            - {name: KUBERNETES_SERVICE_PORT, value: "6443"}
          securityContext: {capabilities: {add: [NET_ADMIN, NET_RAW]}}
          lifecycle:
            # The node becomes Ready with this file, so it comes once pods can have an address.
            postStart:
              exec:
                command:
                  - sh
                  - -ec
                  - until [ -e /run/flannel/subnet.env ]; do sleep 0.1; done; cp /usr/local/bin/flannel /cni; cp /config/*.conflist /net.d
          volumeMounts:
            - {name: config, mountPath: /config}
            - {name: run, mountPath: /run/flannel}
            - {name: cni, mountPath: /cni}
            - {name: net-d, mountPath: /net.d}
      volumes:
        - {name: config, configMap: {name: addons}}
        - {name: run, hostPath: {path: /run/flannel}}
        - {name: cni, hostPath: {path: /usr/lib/cni}}
        - {name: net-d, hostPath: {path: /etc/cni/net.d}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: local-path, namespace: kube-system}
spec:
  selector: {matchLabels: {app: local-path}}
  template:
    metadata: {labels: {app: local-path}}
    spec:
      serviceAccountName: addons
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations: [{key: node-role.kubernetes.io/control-plane}]
      containers:
        - name: local-path
          image: lab.internal/addons:1
          command: [local-path-provisioner, start, --namespace=kube-system, --configmap-name=addons, --service-account-name=addons,
            --helper-image=lab.internal/busybox:1]
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: local-path}
provisioner: rancher.io/local-path
volumeBindingMode: WaitForFirstConsumer
