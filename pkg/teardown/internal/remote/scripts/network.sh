# The pod network. A removal that fails spares none of the rest: what is left is read afterwards.

# The login's $SSH_CONNECTION starts with the client's address.
ssh_client=${1%% *}

list_addresses() {
  ip -o address show scope global
}

# With -details, Ubuntu's ip prints invalid JSON for a VXLAN link, so the kinds are asked for apart.
list_links() {
  ip -json address
}

# list_links_of_kinds KIND...: prints each kind, and then a line for each of its links.
list_links_of_kinds() {
  for kind; do
    printf '%s\0' "$kind"
    ip -o link show type "$kind"
    printf '\0'
  done
}

# list_routing_rules -4|-6
list_routing_rules() {
  ip -Numeric -o "$1" rule || [ "$1" = -6 ]
}

# list_routes -4|-6: the machine may have no IPv6.
list_routes() {
  ip "$1" -json route || [ "$1" = -6 ]
}

print_session_route() {
  ip -o route get "${ssh_client:-127.0.0.1}" 2>/dev/null || :
}

# resolve_name NAME
resolve_name() {
  timeout 5 getent ahosts -- "$1" | sed -n 's/ .*STREAM.*//p'
}

# list_foreign_namespaces: the network namespaces of the processes outside pods.
list_foreign_namespaces() {
  grep -Ls kubepods /proc/[0-9]*/cgroup | sed 's,cgroup$,ns/net,' | xargs -r readlink 2>/dev/null || :
}

# read_cni_configs FOLDER: prints each one's name and content.
read_cni_configs() {
  cd -- "$1" 2>/dev/null || return 0
  for file in *.conf *.conflist *.json; do
    [ -f "$file" ] || continue
    printf '%s\0' "$file"
    tr -d '\0' <"$file"
    printf '\0'
  done
}

list_pod_cni_results() {
  find /var/lib/cni/results -type f -exec grep -l K8S_POD_NAME {} + 2>/dev/null || :
}

# read_unchosen_localnet: prints route_localnet, unless the administrator has set it.
read_unchosen_localnet() {
  grep -qrs '^[^#;]*all.route_localnet' /etc/sysctl.conf /etc/sysctl.d ||
    cat /proc/sys/net/ipv4/conf/all/route_localnet
}

clear_localnet() {
  echo 0 >/proc/sys/net/ipv4/conf/all/route_localnet
}

# save_firewall PROGRAM: prints nothing where it is not installed.
save_firewall() {
  command -v "$1-save" >/dev/null || return 0
  "$1-save"
}

# restore_firewall PROGRAM INPUT
restore_firewall() {
  printf '%s' "$2" | "$1-restore" --noflush --wait
}

list_nft_tables() {
  nft list tables 2>/dev/null || :
}

# read_cni_nft_tables: those that every user of the CNI plugins shares.
read_cni_nft_tables() {
  for table in 'ip cni_hostport' 'ip6 cni_hostport' 'inet cni_plugins_masquerade'; do
    nft list table "${table% *}" "${table#* }" 2>/dev/null || :
  done
}

# delete_nft_tables {FAMILY NAME}...
delete_nft_tables() {
  while [ $# -gt 0 ]; do
    nft delete table "$1" "$2" || :
    shift 2
  done
}

list_ip_sets() {
  ipset list -name 2>/dev/null || :
}

# read_ip_sets NAME...: prints their members. A number in a set's header could pass for a port.
read_ip_sets() {
  for name; do
    ipset list "$name" 2>/dev/null | sed '1,/^Members:/d' || :
  done
}

# delete_ip_sets NAME...
delete_ip_sets() {
  for name; do
    ipset destroy "$name" || :
  done
}

# delete_routes {-4|-6 SELECTOR}...: a selector is ip's own words, none of which can hold a space.
delete_routes() {
  set -f
  while [ $# -gt 0 ]; do
    # shellcheck disable=SC2086 # the selector is split into its words
    ip "$1" route del $2 || :
    shift 2
  done
}

# delete_routing_rules {-4|-6 PRIORITY TABLE}...: empties the table first, since only the rule leads a rerun to it.
delete_routing_rules() {
  while [ $# -gt 0 ]; do
    ip "$1" route flush table "$3" 2>/dev/null || :
    ip "$1" rule del priority "$2" table "$3" || :
    shift 3
  done
}

# delete_ipvs_services {--tcp-service|--udp-service|--sctp-service ADDRESS}...
delete_ipvs_services() {
  printf -- '--delete-service %s %s\n' "$@" | ipvsadm --restore || :
}

# delete_links NAME...
delete_links() {
  for name; do
    ip link delete dev "$name" || :
  done
}

# delete_addresses {ADDRESS LINK}...
delete_addresses() {
  while [ $# -gt 0 ]; do
    ip address del "$1" dev "$2" || :
    shift 2
  done
}

# delete_namespaces NAME...
delete_namespaces() {
  for name; do
    ip netns delete "$name" || :
  done
}
