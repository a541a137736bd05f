# shellcheck shell=bash
# Workers in the layouts of k3s, RKE2 and k0s, and one whose runtime only crictl can reach. The distributions' own
# programs cannot be had, so agent-stand-in.sh runs the real kubelet and containerd in their places.

# write_token DISTRIBUTION HOST: gives the stand-in what a real agent's token would get from a server.
write_token() {
  local host=$2 PKI=$LAB/hosts/$2/pki file
  mkdir "$PKI"
  find_openssl
  for file in ca.crt ca.key; do on cp1 cat "/etc/kubernetes/pki/$file" >"$PKI/$file"; done
  if [ "$1" = k0s ]; then
    on cp1 kubeadm token create | put "$host" /opt/stand-in/token
    copy_pki "$host" /opt/stand-in ca.crt
    return
  fi
  issue node "/O=system:nodes/CN=system:node:$host"
  copy_pki "$host" /opt/stand-in ca.crt node.{crt,key}
  on cp1 cat /etc/kubernetes/admin.conf | put "$host" /opt/stand-in/server.conf
}

# move_runtime DISTRIBUTION HOST FOLDER: leaves the host no kubelet unit, and no containerd but that in the folder.
# RKE2's is Debian's 1.6, and the others get containerd 2.
move_runtime() {
  local host=$2 folder=$3 program bin
  # shellcheck disable=SC2016 # the host's shell expands these
  on "$host" sh -ec 'systemctl --quiet disable --now kubelet containerd
    rm /usr/lib/systemd/system/kubelet.service /lib/systemd/system/containerd.service
    mkdir -p "$0"
    mv /usr/bin/containerd /usr/bin/containerd-shim-runc-v2 /usr/bin/ctr /usr/sbin/runc "$0"' "$folder"
  [ "$1" != rke2 ] || return 0
  bin=$("$HERE/../tools/install" containerd)
  for program in containerd containerd-shim-runc-v2 ctr; do put "$host" "$folder/$program" 755 <"$bin/$program"; done
}

# configure_rancher PROGRAM HOST DATA KUBELET-ROOT: a drop-in overrides the file's data folder, and adds to its list.
configure_rancher() {
  local config=/etc/rancher/$1/config.yaml port=6443
  [ "$1" = k3s ] || port=9345
  put "$2" "$config" <<-CONF
	server: https://$API_NAME:$port
	token: stand-in
	data-dir: /var/overridden
	kubelet-arg: [root-dir=$4]
	CONF
  put "$2" "$config.d/50-data.yaml" <<-CONF
	data-dir: $3
	kubelet-arg+: [v=0]
	CONF
}

# write_agent_unit HOST UNIT COMMAND
write_agent_unit() {
  put "$1" "/etc/systemd/system/$2.service" 644 <<-CONF
	[Service]
	ExecStart=$3
	KillMode=process
	Delegate=yes
	Restart=always
	RestartSec=5
	[Install]
	WantedBy=multi-user.target
	CONF
}

# join_agent DISTRIBUTION HOST: makes a new host, and joins it to kubeadm's cluster. Its data folder is not the default.
join_agent() {
  local name=${1:-} host=${2:-} data=/var/srv/${1:-} root=/var/lib/kubelet unit=${1:-}-agent command="/usr/local/bin/${1:-} agent"
  [[ $name =~ ^(k3s|rke2|k0s)$ ]] || die "usage: lab agent {k3s,rke2,k0s} HOST"
  require_private "$host"
  make_host "$host"
  case $name in
    k3s)
      move_runtime k3s "$host" "$data/data/0123abcd/bin"
      on "$host" ln -s "$data/data/0123abcd" "$data/data/current"
      configure_rancher k3s "$host" "$data" $root
      put "$host" /usr/local/bin/k3s-agent-uninstall.sh 755 </dev/null
      ;;
    rke2)
      root=/var/srv/kubelet
      move_runtime rke2 "$host" "$data/data/0123abcd/bin"
      on "$host" ln -s "$data/data/0123abcd/bin" "$data/bin"
      configure_rancher rke2 "$host" "$data" $root
      write_agent_unit "$host" rke2-server '/usr/local/bin/rke2 server'
      put "$host" /usr/local/bin/rke2-uninstall.sh 755 </dev/null
      ;;
    k0s)
      root=$data/kubelet unit=k0sworker command="/usr/local/bin/k0s worker --data-dir=$data --token-file=/opt/stand-in/token"
      move_runtime k0s "$host" "$data/bin"
      on "$host" mv "$data/bin/ctr" /opt/ctr # the real k0s has it built in
      ;;
  esac
  write_token "$name" "$host"
  printf '%s=%q\n' data "$data" root "$root" api "$API_NAME" subnet "$(pod_subnet "$host")" \
    version "v$KUBERNETES_VERSION" kubelet_settings "$KUBELET_SETTINGS" | put "$host" /opt/stand-in/settings
  put "$host" "/usr/local/bin/$name" 755 <"$HERE/lib/agent-stand-in.sh"
  write_agent_unit "$host" "$unit" "$command"
  on "$host" systemctl --quiet enable --now "$unit"
  (AWAIT_SECONDS=300 await schedulable "$host") || die "$host did not join: $(on "$host" journalctl -n 20 -u "$unit")"
  say "$host has joined in the layout of $name"
}

# join_through_cri HOST: `kubeadm join`, with crictl installed, and containerd's socket under another runtime's name.
join_through_cri() {
  local host=${1:-}
  require_private "$host"
  exists "$host" || provision "$host"
  put "$host" /usr/local/bin/crictl 755 <"$("$HERE/../tools/install" crictl)/crictl"
  put "$host" /etc/tmpfiles.d/cri.conf 644 <<<'L /run/other/cri.sock - - - - /run/containerd/containerd.sock'
  on "$host" systemd-tmpfiles --create /etc/tmpfiles.d/cri.conf
  put "$host" /etc/default/kubelet 644 <<<'KUBELET_EXTRA_ARGS=--container-runtime-endpoint=unix:///run/other/cri.sock'
  join "$host"
}
