# Debian's etcd 3.4 has no /livez or /readyz, so kubeadm's probes would restart it for ever.
spec:
  containers:
    - {name: etcd, livenessProbe: null, readinessProbe: null, startupProbe: null}
