# shellcheck shell=sh
# The links, routes, rules and files that kube-router makes, without the program.
mkdir -p /var/lib/kube-router
touch /var/lib/kube-router/kubeconfig
echo '{"name":"mynet","plugins":[{"type":"bridge","bridge":"kube-bridge","isDefaultGateway":true}]}' >/etc/cni/net.d/10-kuberouter.conflist
mkdir -p /var/lib/cni/results
echo K8S_POD_NAME >"/var/lib/cni/results/mynet-$(printf %064d 0)-eth0"
ip link add kube-bridge type bridge
for name in kube-router-pod-subnets kube-router-node-ips inet6:kube-router-svip KUBE-DST-AAAABBBBCCCCDDDD; do ipset create $name hash:net; done
for chain in KUBE-ROUTER-FORWARD KUBE-POD-FW-AAAABBBBCCCCDDDD KUBE-NWPLCY-DEFAULT; do iptables -N $chain; done
iptables -A KUBE-POD-FW-AAAABBBBCCCCDDDD -m set --match-set KUBE-DST-AAAABBBBCCCCDDDD dst -j KUBE-NWPLCY-DEFAULT
iptables -A KUBE-POD-FW-AAAABBBBCCCCDDDD -j REJECT
iptables -A KUBE-ROUTER-FORWARD -d 10.44.7.2/32 -j KUBE-POD-FW-AAAABBBBCCCCDDDD
iptables -A FORWARD -m comment --comment 'kube-router netpol - EEEEFFFFGGGGHHHH' -j KUBE-ROUTER-FORWARD
iptables -A FORWARD -m comment --comment 'allow inbound traffic to pods' -o kube-bridge -j ACCEPT
iptables -t nat -A POSTROUTING -m set --match-set kube-router-pod-subnets src -m set ! --match-set kube-router-node-ips dst -j MASQUERADE
ip route add 10.44.11.0/24 via 10.201.0.11 proto 17
ip rule add from 10.44.7.0/24 lookup 77
ip route add 10.44.12.0/24 via 10.201.0.12 table 77
