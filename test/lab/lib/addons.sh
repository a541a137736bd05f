# shellcheck shell=bash
# The real kube-proxy, flannel and local-path-provisioner, for a kubeadm cluster that asks for them.

ADDON_IMAGES=$LAB/addons

has_addons() { [ -e "$LAB/hosts/addons" ]; }

# iptables_rootfs: prints a new folder with busybox, and the base system's iptables.
iptables_rootfs() {
  local dir name extensions
  dir=$(busybox_rootfs /usr/sbin/xtables-nft-multi)
  for name in ip{,6}tables{,-save,-restore}; do ln -s xtables-nft-multi "$dir/usr/local/bin/$name"; done
  extensions=$(cd "$BASE" && echo usr/lib/*/xtables)
  mkdir -p "$dir/${extensions%/*}"
  cp -a "$BASE/$extensions" "$BASE/${extensions%/*}/libm.so.6" "$dir/${extensions%/*}"
  echo "$dir"
}

fill_addon_images() {
  local root program
  root=$(iptables_rootfs)
  install -t "$root/usr/local/bin" "$BASE/usr/local/bin/kube-proxy"
  image "registry.k8s.io/kube-proxy:v$KUBERNETES_VERSION" null "$root" "$ADDON_IMAGES"
  root=$(iptables_rootfs)
  for program in flannel/flanneld flannel-cni/flannel local-path/local-path-provisioner; do
    install -t "$root/usr/local/bin" "$("$HERE/../tools/install" "${program%/*}")/${program#*/}"
  done
  image lab.internal/addons:1 null "$root" "$ADDON_IMAGES"
}

# prepare_for_addons HOST: gives it their images, and leaves its pod network to flannel.
prepare_for_addons() {
  local archive
  on "$1" rm -f /etc/cni/net.d/10-lab.conflist
  ! on "$1" ctr -n k8s.io images list --quiet | grep -F lab.internal/addons >/dev/null || return 0
  for archive in "$ADDON_IMAGES"/{kube-proxy,addons}.tar; do on "$1" ctr -n k8s.io images import - <"$archive" >/dev/null; done
}

# addons: installs them on a cluster that runs no pods yet. It keeps them for its life, and nodes that join get them too.
addons() {
  local controller
  require_up
  ! has_addons || return 0
  keep_built "$ADDON_IMAGES" fill_addon_images "$HERE/lib/addons.sh" "$BASE.built" "$HERE/../tools/install"
  together "$(on cp1 kubectl get nodes -o 'jsonpath={.items[*].metadata.name}')" prepare_for_addons
  touch "$LAB/hosts/addons"
  logged cp1 kubeadm init phase addon kube-proxy --config /root/kubeadm.yaml
  on cp1 kubectl apply -f - <"$HERE/addons.yaml" >/dev/null
  for controller in daemonset/kube-proxy daemonset/flannel deployment/local-path; do
    on cp1 kubectl -n kube-system rollout status --timeout 3m "$controller" >/dev/null
  done
  on cp1 kubectl wait --for=condition=Ready --timeout=120s nodes --all >/dev/null
  say "kube-proxy, flannel and local-path run"
}
