# shellcheck shell=bash
# Two ways to put several API servers behind one name: Debian's haproxy, and an address that keepalived moves.

BALANCERS=$LAB/balancers
VIRTUAL_IP=10.201.0.100

fill_balancers() {
  local work=/tmp/balancers
  rm -rf "${BASE:?}$work"
  # shellcheck disable=SC2016 # the inner shell expands these
  inside "$BASE" sh -ec 'mkdir -p "$0/lists/partial" "$0/archives/partial"; cd "$0"
    apt="apt-get -qq -o Dir::State::Lists=$0/lists -o Dir::Cache=$0 -o APT::Sandbox::User=root"
    $apt update; $apt install --download-only --no-install-recommends haproxy keepalived
    for package in archives/*.deb; do dpkg --extract "$package" files; done' "$work"
  (cd "$BASE$work/files" && tar -cf "$BALANCERS/programs.tar" usr/sbin usr/lib/*-linux-gnu lib/*-linux-gnu)
  rm -r "${BASE:?}$work"
}

# run_balancer HOST PROGRAM ARGUMENT...: as a unit that lasts until the host stops.
run_balancer() {
  local host=$1; shift
  keep_built "$BALANCERS" fill_balancers "$HERE/lib/balancers.sh" "$BASE.built"
  on "$host" tar -C / --keep-directory-symlink --skip-old-files -xf - <"$BALANCERS/programs.tar"
  on "$host" systemctl stop "$1" 2>/dev/null || true
  on "$host" systemd-run --quiet --collect --unit "$1" "$@"
}

# haproxy CONTROL-PLANE...: on the bastion, which the API's name then leads to.
haproxy() {
  local host
  put bastion /root/haproxy.cfg <<-CONF
	listen api
	  bind ${IP[bastion]}:6443
	  timeout connect 2s
	  timeout client 1h
	  timeout server 1h
	  option httpchk GET /readyz
	  default-server check check-ssl verify none inter 1s
	$(for host; do echo "  server $host ${IP[$host]}:6443"; done)
	CONF
  run_balancer bastion haproxy -f /root/haproxy.cfg
  await on "$1" kubectl --server "https://${IP[bastion]}:6443" --tls-server-name "$API_NAME" get --raw /readyz
  point_name "${IP[bastion]}"
}

# keepalived CONTROL-PLANE...: the first whose API server listens holds the address, which the API's name then leads to.
keepalived() {
  local host priority=200
  for host; do
    priority=$((priority - 10))
    put "$host" /root/keepalived.conf <<-CONF
	global_defs {
	  script_user root
	}
	vrrp_script api {
	  script "/usr/bin/socat -u /dev/null TCP:127.0.0.1:6443"
	  interval 1
	}
	vrrp_instance api {
	  interface eth0
	  virtual_router_id 51
	  priority $priority
	  virtual_ipaddress {
	    $VIRTUAL_IP
	  }
	  track_script {
	    api
	  }
	}
	CONF
    run_balancer "$host" keepalived --dont-fork --vrrp --use-file /root/keepalived.conf
  done
  await on "$1" sh -c "ip -o address | grep -F $VIRTUAL_IP/"
  point_name "$VIRTUAL_IP"
}
