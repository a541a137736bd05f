# shellcheck shell=sh
# What an administrator and other programs have on a node. Much of it only looks like Kubernetes's.
for firewall in iptables-nft iptables-legacy ip6tables-nft; do
  $firewall -P FORWARD DROP
  $firewall -N KUBE-ADMIN
  $firewall -A KUBE-ADMIN -p tcp --dport 10250 -m comment --comment 'not -j KUBE-SERVICES, and "cali:mine"' -j ACCEPT
  $firewall -A INPUT -j KUBE-ADMIN
  $firewall -N cali-fornia
  $firewall -A cali-fornia -j RETURN
  $firewall -t nat -N DOCKER
  $firewall -t nat -A PREROUTING -m addrtype --dst-type LOCAL -j DOCKER
done
# A flush under this policy would lock SSH out.
iptables-nft -A INPUT -j ACCEPT
iptables-nft -P INPUT DROP
nft add table inet kube-proxy-notes
ipset create california hash:ip

mkdir -p /etc/cni/net.d /var/lib/cni/networks/podman
echo '{"name":"podman","plugins":[{"type":"bridge","bridge":"cni-podman0","isGateway":true}]}' >/etc/cni/net.d/87-podman-bridge.conflist
touch /var/lib/cni/networks/podman/10.88.0.2
iptables-nft -t nat -N CNI-0123456789abcdef01234567
iptables-nft -t nat -A POSTROUTING -s 10.88.0.2/32 -m comment --comment 'name: "podman" id: "1"' -j CNI-0123456789abcdef01234567
ip link add cni-podman0 type bridge
ip link add veth01234567 master cni-podman0 type veth peer name calico-uplink
ip link add flannel.9 type bridge
ip netns add mine
ip netns add cni-00000000-0000-0000-0000-000000000000
systemd-run --quiet --unit podman-like --service-type exec -p NetworkNamespacePath=/run/netns/cni-00000000-0000-0000-0000-000000000000 sleep infinity
ip route add blackhole 192.0.2.0/24 proto bird
ip route add blackhole 198.51.100.0/24
ip rule add from 192.0.2.0/24 lookup 177

ctr -n mine images import /opt/images/busybox.tar
ctr -n mine run --detach --null-io lab.internal/busybox:1 survivor sleep 1000000
