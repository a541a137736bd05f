# shellcheck shell=bash
# The lab's networks: a private bridge, and one link from the workstation to the bastion.

API_NAME=api.lab.internal
BASTION_PUBLIC_IP=10.200.0.1
declare -A IP=([bastion]=10.201.0.1 [cp1]=10.201.0.11 [cp2]=10.201.0.12 [cp3]=10.201.0.13
  [node1]=10.201.0.21 [node2]=10.201.0.22 [node3]=10.201.0.23 [node4]=10.201.0.24)

make_namespace() {
  ip netns add "belay-$1"
  ip -n "belay-$1" link set lo up
}

remove_namespace() { ip netns del "belay-$1" 2>/dev/null || true; }

make_switch() {
  make_namespace switch
  ip -n belay-switch link add br0 up type bridge
}

# address NAMESPACE LINK IP: the MAC follows from the IP, or neighbours would keep a stale one across a reboot.
address() {
  local a b c d; IFS=. read -r a b c d <<<"$3"
  ip -n "belay-$1" link set "$2" address "$(printf '02:00:%02x:%02x:%02x:%02x' "$a" "$b" "$c" "$d")"
  ip -n "belay-$1" addr add "$3/24" dev "$2"
  ip -n "belay-$1" link set "$2" up
}

# forwarding HOST 0|1
forwarding() { echo "$2" | ip netns exec "belay-$1" tee /proc/sys/net/ipv4/ip_forward >/dev/null; }

# plug HOST: gives the host a fresh network namespace on the private bridge.
plug() {
  make_namespace "$1"
  ip -n belay-switch link add "$1" type veth peer name eth0 netns "belay-$1"
  ip -n belay-switch link set "$1" master br0 up
  address "$1" eth0 "${IP[$1]}"
  if [ "$1" = bastion ]; then
    forwarding bastion 0
    ip -n belay-ws link del eth0 2>/dev/null || true
    ip -n belay-ws link add eth0 type veth peer name wan0 netns belay-bastion
    address ws eth0 10.200.0.2
    address bastion wan0 "$BASTION_PUBLIC_IP"
  else
    ip -n "belay-$1" route add default via "${IP[bastion]}"
    forwarding "$1" 1
  fi
}

unplug() {
  ip -n belay-switch link del "$1" 2>/dev/null || true
  remove_namespace "$1"
}

endpoint_host() { cat "$LAB/hosts/endpoint" 2>/dev/null || echo cp1; }

endpoint_address() { cat "$LAB/hosts/endpoint-address" 2>/dev/null || echo "${IP[cp1]}"; }

# endpoint HOST: points the API's name at it.
endpoint() {
  require_private "${1:-}"
  require_up
  echo "$1" >"$LAB/hosts/endpoint"
  point_name "${IP[$1]}"
}

# point_name ADDRESS: on every host, present or future. Open connections stay where they are.
point_name() {
  local host edit=(sed -i "s/.* $API_NAME\$/$1 $API_NAME/")
  [ "$1" != "$(endpoint_address)" ] || return 0
  echo "$1" >"$LAB/hosts/endpoint-address"
  for host in "${!IP[@]}"; do
    if running "$host"; then on "$host" "${edit[@]}" /etc/hosts
    elif exists "$host" && ! is_guest "$host"; then "${edit[@]}" "$LAB/hosts/$host/upper/etc/hosts"
    fi
  done
}

# private_names: prints the hosts file of the private side.
private_names() {
  local name
  echo "127.0.0.1 localhost"
  echo "$(endpoint_address) $API_NAME"
  for name in "${!IP[@]}"; do echo "${IP[$name]} $name"; done
}
