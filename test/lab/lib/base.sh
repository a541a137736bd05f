# shellcheck shell=bash
# The base system that every host boots from, and the container images made from its programs.

BASE=$LAB/base
ETCD_TAG=3.4.23-0
PACKAGES=systemd,systemd-sysv,dbus,openssh-server,sudo,containerd,runc,containernetworking-plugins,iptables,nftables
PACKAGES+=,iproute2,conntrack,ethtool,socat,procps,kmod,busybox-static,etcd-server,etcd-client,ipset,bindfs

# image NAME ENTRYPOINT ROOTFS [FOLDER]: writes a one-layer image archive that `ctr images import` reads.
image() {
  local work; work=$(mktemp -d)
  tar -C "$3" -cf "$work/layer.tar" .
  printf '{"architecture":"%s","os":"linux","config":{"Env":["PATH=/usr/local/bin:/bin"],"Entrypoint":%s},"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' \
    "$(chroot "$BASE" dpkg --print-architecture)" "$2" "$(sha256sum <"$work/layer.tar" | cut -d' ' -f1)" >"$work/config.json"
  printf '[{"Config":"config.json","RepoTags":["%s"],"Layers":["layer.tar"]}]' "$1" >"$work/manifest.json"
  tar -C "$work" -cf "${4:-$BASE/opt/images}/$(basename "${1%:*}").tar" manifest.json config.json layer.tar
  rm -rf "$work" "$3"
}

# rootfs PROGRAM...: prints a new folder that holds these programs of the base system and their libraries.
rootfs() {
  local dir program library; dir=$(mktemp -d); chmod 755 "$dir"
  for program; do
    install -D "$BASE$program" "$dir/usr/local/bin/$(basename "$program")"
    # /bin/true brings the dynamic loader, which a position-independent program needs and ldd does not list.
    for library in $(chroot "$BASE" ldd "$program" /bin/true 2>/dev/null | grep -o '/lib[^ ]*' | sort -u); do
      chroot "$BASE" cat "$library" | install -D /dev/stdin "$dir$library"
    done
  done
  echo "$dir"
}

# busybox_rootfs [PROGRAM...]
# shellcheck disable=SC2120 # another file passes programs
busybox_rootfs() {
  local dir; dir=$(rootfs /bin/busybox "$@"); mkdir "$dir/bin" "$dir/tmp"
  chroot "$dir" /usr/local/bin/busybox --install -s /bin
  echo "$dir"
}

bootstrap_debian() {
  local bin
  if ! command -v debootstrap >/dev/null; then
    bin=$("$HERE/../tools/install" debootstrap)
    local -x PATH=$bin:$PATH DEBOOTSTRAP_DIR=${bin%/bin}/usr/share/debootstrap
  fi
  # In its own mount namespace, so that an interrupted run leaves nothing mounted in the cache.
  unshare --mount debootstrap --variant=minbase --include="$PACKAGES" bookworm "$BASE" >"$LAB/debootstrap.log" 2>&1 ||
    die "debootstrap failed: see $LAB/debootstrap.log"
}

add_kubernetes() {
  local bin name
  bin=$("$HERE/../tools/install" cluster)
  install "$bin"/{kubeadm,kubelet,kubectl,kube-proxy,kube-apiserver,kube-controller-manager,kube-scheduler} "$BASE/usr/local/bin"
  mkdir -p "$BASE"/{opt/images,etc/kubernetes/manifests}
  for name in kube-apiserver kube-controller-manager kube-scheduler; do
    image "registry.k8s.io/$name:v$KUBERNETES_VERSION" null "$(rootfs "/usr/local/bin/$name")"
  done
  image "registry.k8s.io/etcd:$ETCD_TAG" null "$(rootfs /usr/bin/etcd /usr/bin/etcdctl)"
  image registry.k8s.io/pause:3.10.1 '["sh","-c","trap exit TERM; sleep 2147483647 & wait"]' "$(busybox_rootfs)"
  image lab.internal/busybox:1 null "$(busybox_rootfs)"
}

configure_system() {
  cp -R "$HERE/system/." "$BASE"
  chroot "$BASE" sh -ec '
    useradd -m -s /bin/bash -p "*" ops
    echo "ops ALL=(ALL) NOPASSWD:ALL" >/etc/sudoers.d/ops
    systemctl enable kubelet; systemctl disable etcd
    systemctl mask systemd-binfmt systemd-sysctl systemd-modules-load console-getty getty-static \
      apt-daily.timer apt-daily-upgrade.timer fstrim.timer
    rm -rf /etc/ssh/ssh_host_* /var/lib/etcd /var/cache/apt/archives/*.deb /etc/resolv.conf /var/lib/dbus/machine-id
    : >/etc/machine-id; : >/etc/resolv.conf' >>"$LAB/debootstrap.log" 2>&1
}

# inside ROOT COMMAND...: runs the command in that system, with this machine's network.
inside() {
  # shellcheck disable=SC2016 # the inner shell expands these
  unshare --mount --pid --fork sh -ec 'mount -t proc proc "$0/proc"; mount --bind /etc/resolv.conf "$0/etc/resolv.conf"
    exec chroot "$0" env DEBIAN_FRONTEND=noninteractive LC_ALL=C "$@"' "$@"
}

# keep_built FOLDER FUNCTION INPUT...: has the function fill the folder, and again whenever one of its inputs changes.
keep_built() {
  local folder=$1 fill=$2 recipe; shift 2
  recipe=$(find "$HERE/../tools/cache.sh" "$@" -type f | sort | xargs -d '\n' cat | cksum)
  [ "$(cat "$folder.built" 2>/dev/null)" != "$recipe" ] || return 0
  say "building $folder, once"
  rm -rf "$folder" "$folder.built"
  mkdir -p "$folder"
  chmod 700 "$LAB" # it holds setuid programs and the cluster's keys
  "$fill"
  echo "$recipe" >"$folder.built"
}

fill_base() {
  bootstrap_debian
  add_kubernetes
  configure_system
}

# build: makes what the hosts of `up` boot from.
build() {
  [ ! -d "$LAB/hosts" ] || die "the base system is in use: run '$SELF down' first"
  keep_built "$BASE" fill_base "$HERE/lib/base.sh" "$HERE/system"
  [ -z "${LAB_MODERN:-}" ] || build_modern
}
