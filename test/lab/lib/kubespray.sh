# shellcheck shell=bash
# kubespray's layout: kubeadm with its PKI in ssl, and etcd as a unit on each control plane.

KUBESPRAY_ETCD_PKI=/etc/ssl/etcd/ssl

is_kubespray() { [ -e "$LAB/hosts/kubespray" ]; }

# link_pki HOST
link_pki() { on "$1" sh -ec 'cd /etc/kubernetes; mkdir -p ssl; [ -L pki ] || { [ ! -e pki ] || rmdir pki; ln -s ssl pki; }'; }

# run_kubespray_etcd HOST: one of ETCD_MEMBERS. It returns when they have a leader, so start them together.
run_kubespray_etcd() {
  local host=$1 name peers
  peers=$(for_members HOST=https://ADDRESS:2380)
  for name in ca:ca "member-$host:etcd" node-cp1:etcd; do
    put "$host" "$KUBESPRAY_ETCD_PKI/${name%:*}.pem" <"$PKI/${name#*:}.crt"
    put "$host" "$KUBESPRAY_ETCD_PKI/${name%:*}-key.pem" <"$PKI/${name#*:}.key"
  done
  put "$host" /etc/etcd.env <<-CONF
	ETCD_NAME=etcd${host#cp}
	ETCD_DATA_DIR=/var/lib/etcd
	ETCD_INITIAL_CLUSTER=${peers//cp/etcd}
	ETCD_INITIAL_ADVERTISE_PEER_URLS=https://${IP[$host]}:2380
	ETCD_LISTEN_PEER_URLS=https://${IP[$host]}:2380
	ETCD_ADVERTISE_CLIENT_URLS=https://${IP[$host]}:2379
	ETCD_LISTEN_CLIENT_URLS=https://${IP[$host]}:2379,https://127.0.0.1:2379
	$(for name in ETCD ETCD_PEER; do
    echo "${name}_TRUSTED_CA_FILE=$KUBESPRAY_ETCD_PKI/ca.pem"
    echo "${name}_CERT_FILE=$KUBESPRAY_ETCD_PKI/member-$host.pem"
    echo "${name}_KEY_FILE=$KUBESPRAY_ETCD_PKI/member-$host-key.pem"
    echo "${name}_CLIENT_CERT_AUTH=true"
  done)
	CONF
  put "$host" /etc/systemd/system/etcd.service 644 <<-CONF
	[Service]
	Type=notify
	EnvironmentFile=-/etc/etcd.env
	ExecStart=/usr/bin/etcd
	Restart=always
	RestartSec=10s

	[Install]
	WantedBy=multi-user.target
	CONF
  on "$host" env SYSTEMCTL_SKIP_SYSV=1 timeout 60 systemctl enable --quiet --now etcd
}

provision_if_new() { exists "$1" || provision "$1"; }

# run_kubespray_members HOST[,HOST...]
run_kubespray_members() {
  IFS=, read -ra ETCD_MEMBERS <<<"$1"
  [ "${ETCD_MEMBERS[0]}" = cp1 ] || die "LAB_KUBESPRAY must start with cp1"
  together "${ETCD_MEMBERS[*]}" provision_if_new
  new_ca
  issue etcd /CN=etcd "$(for_members IP:ADDRESS)"
  together "${ETCD_MEMBERS[*]}" run_kubespray_etcd
  touch "$LAB/hosts/kubespray"
  link_pki cp1
}
