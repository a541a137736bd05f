package pki

import (
	"encoding/base64"
	"fmt"
)

// Kubeconfig writes a file laid out as kubeadm's admin.conf is.
func Kubeconfig(server string, ca, client Pair) string {
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf(`apiVersion: v1
clusters:
- cluster:
    certificate-authority-data: %s
    server: %s
  name: kubernetes
contexts:
- context:
    cluster: kubernetes
    user: kubernetes-admin
  name: kubernetes-admin@kubernetes
current-context: kubernetes-admin@kubernetes
kind: Config
users:
- name: kubernetes-admin
  user:
    client-certificate-data: %s
    client-key-data: %s
`, encode(ca.CertPEM), server, encode(client.CertPEM), encode(client.KeyPEM))
}

// FromEarlierCluster writes the kubeconfig that a cluster at the same address had before it was rebuilt.
func FromEarlierCluster(server string) string {
	ca := NewCA("kubernetes")
	return Kubeconfig(server, ca, ca.Issue(Request{Name: "kubernetes-admin", Groups: []string{"system:masters"}}))
}
