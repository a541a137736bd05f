# shellcheck shell=sh
# The links, routes, rules and files that flannel, Calico and Canal make, without the programs.
mkdir -p /run/flannel /var/lib/calico
printf 'FLANNEL_NETWORK=10.42.0.0/16\nFLANNEL_SUBNET=10.42.1.1/24\n' >/run/flannel/subnet.env
echo '{"name":"cbr0","plugins":[{"type":"flannel"}]}' >/etc/cni/net.d/20-flannel.conflist
ip link add flannel.1 up type vxlan id 1 dstport 8472
ip route add 10.42.2.0/24 via 10.42.2.0 dev flannel.1 onlink
ip route add blackhole 10.42.1.0/24
iptables-nft -t nat -N FLANNEL-POSTRTG
iptables-nft -t nat -A POSTROUTING -m comment --comment 'flanneld masq' -j FLANNEL-POSTRTG
iptables-nft -t nat -A FLANNEL-POSTRTG -s 10.42.0.0/16 -m comment --comment 'flanneld masq' -j MASQUERADE
nft add table ip flannel-ipv4

echo '{"name":"k8s-pod-network","plugins":[{"type":"calico"}]}' >/etc/cni/net.d/30-calico.conflist
echo '{"name":"canal","plugins":[{"type":"calico","ipam":{"type":"host-local"}}]}' >/etc/cni/net.d/40-canal.conflist
mkdir /etc/cni/net.d/calico-tls
touch /etc/cni/net.d/calico-kubeconfig /var/lib/calico/nodename
ip link add vxlan.calico up type vxlan id 4096 dstport 4789
ip netns add cni-11111111-1111-1111-1111-111111111111
ip link add cali0123456789a up type veth peer name eth0 netns cni-11111111-1111-1111-1111-111111111111
ipset create cali40all-ipam-pools hash:net
ipset create cali40dscp-src-net hash:net
nft add table arp calico-arp
ipset add cali40all-ipam-pools 10.43.0.0/16
ip route add blackhole 10.43.1.0/26 proto 80
ip route add 10.43.2.0/26 via 10.201.0.22 proto bird
for chain in cali-INPUT cali-wl-to-host cali-empty; do iptables-legacy -N $chain; done
iptables-legacy -I INPUT -m comment --comment cali:Cz_u1IQiXIMmKD4c -j cali-INPUT
iptables-legacy -A FORWARD -m comment --comment cali:S93hcgKJrXEqnTfs -m comment --comment 'Policy explicitly accepted packet.' -m mark --mark 0x10000/0x10000 -j ACCEPT
iptables-legacy -A cali-INPUT -i cali+ -m comment --comment cali:FewJpBykm9iJ-YNH -g cali-wl-to-host
iptables-legacy -A cali-wl-to-host -m comment --comment cali:Ee9Sbo10IpVujdIY -m set --match-set cali40all-ipam-pools src -j cali-empty
