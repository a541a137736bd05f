# What kubectl teardown needs, granted to the group "teardown". Change the two subjects to suit your cluster.
# Whoever may run commands in etcd's pods can read and change the whole cluster, so grant this as you would cluster-admin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: belay-teardown
rules:
# Which cluster this is, its CA, and how kubeadm set it up.
- {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [kube-root-ca.crt, kubeadm-config], verbs: [get]}
# Every drain. Only `node` deletes a Node.
- {apiGroups: [""], resources: [nodes], verbs: [get, list, patch, delete]}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
- {apiGroups: [""], resources: [persistentvolumes], verbs: [list]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
# How many pods each workload should have.
- {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [get]}
# Whether volumes have detached, and whether a node holds the last copy of Longhorn's or Rook's data.
- {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list]}
- {apiGroups: [longhorn.io], resources: [replicas], verbs: [list]}
- {apiGroups: [apps], resources: [deployments], verbs: [list]}
# --surge.
- {apiGroups: [""], resources: [pods], verbs: [patch]}
- {apiGroups: [""], resources: [services, persistentvolumeclaims, resourcequotas], verbs: [list]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
- {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list]}
# --disable-eviction, and `cluster`.
- {apiGroups: [""], resources: [pods], verbs: [delete]}
# `cluster` releases the load balancers, stops the pods that use claims, and finds every API server.
- {apiGroups: [""], resources: [services], verbs: [get, list, delete]}
- {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], resourceNames: [kubernetes], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: belay-teardown
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: belay-teardown}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: teardown}
---
# To remove or reboot a control plane, Belay runs etcdctl in etcd's pods. For workers alone, leave these two out.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: belay-teardown
  namespace: kube-system
rules:
- {apiGroups: [""], resources: [pods/exec], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: belay-teardown
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: belay-teardown}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: teardown}
