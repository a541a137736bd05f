package distros

import (
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// Remedies say how a distribution's certificates are made again. Each is a clause of a hint.
type Remedies struct {
	// Name is empty for a CA that no distribution here is known by.
	Name string
	// RenewServer renews the API server's certificate, and AddName gives it another name.
	RenewServer, AddName string
	// RenewAdmin renews the certificate in the control plane's admin kubeconfig.
	RenewAdmin string
	ReplaceCA  string

	issue func(user string, groups []string) []string
}

// RemediesFor knows a distribution by the common name of one of its CAs.
func RemediesFor(caName string) Remedies {
	// k3s and RKE2 put the time of creation after an @.
	stem, _, _ := strings.Cut(caName, "@")
	switch stem {
	case "kubernetes":
		return kubeadm()
	case "k3s-server-ca", "k3s-client-ca":
		return rancher("k3s", "k3s", "k3s")
	case "rke2-server-ca", "rke2-client-ca":
		return rancher("RKE2", "rke2", "rke2-server")
	case "kubernetes-ca":
		return k0s()
	case "10.152.183.1":
		return microK8s()
	}
	return Remedies{
		RenewServer: "have the certificate issued again, on the server or on whatever ends TLS in front of it",
		AddName:     "have the server's certificate issued again, with that name",
		RenewAdmin:  "have the administrator's certificate issued again",
		ReplaceCA:   "have the cluster's CA renewed or rotated",
	}
}

// Issue gives the command that prints a kubeconfig for a user, or "" where the distribution has none.
func (r Remedies) Issue(user string, groups []string) string {
	if r.issue == nil {
		return ""
	}
	return shellescape.QuoteCommand(r.issue(user, groups))
}

func kubeadm() Remedies {
	return Remedies{
		Name:        "kubeadm",
		RenewServer: "with kubeadm, run `kubeadm certs renew all` on each control plane and restart its static pods",
		AddName:     "with kubeadm, add it to apiServer.certSANs and make apiserver.crt again on each control plane",
		RenewAdmin:  "with kubeadm, run `kubeadm certs renew admin.conf` on a control plane",
		ReplaceCA:   `kubeadm renews no CA: follow "Manual Rotation of CA Certificates" in the Kubernetes manual`,
		issue: func(user string, groups []string) []string {
			command := []string{"kubeadm", "kubeconfig", "user", "--client-name=" + user}
			for _, group := range groups {
				command = append(command, "--org="+group)
			}
			return command
		},
	}
}

func rancher(name, program, unit string) Remedies {
	const format = "with %s, run `systemctl stop %s && %s certificate rotate && systemctl start %[2]s` on each server"
	rotate := fmt.Sprintf(format, name, unit, program)
	return Remedies{
		Name:        name,
		RenewServer: rotate,
		AddName:     fmt.Sprintf("with %s, add it to tls-san in its config.yaml and restart %s", name, unit),
		RenewAdmin:  rotate,
		ReplaceCA:   fmt.Sprintf("with %s, make new CAs and load them with `%s certificate rotate-ca`", name, program),
	}
}

func k0s() Remedies {
	const restart = "with k0s, run `systemctl restart k0scontroller` on each controller"
	return Remedies{
		Name:        "k0s",
		RenewServer: restart,
		AddName:     "with k0s, add it to spec.api.sans in k0s.yaml and restart each controller",
		RenewAdmin:  restart,
		ReplaceCA:   `k0s renews no CA: follow "Certificate Authorities" in its manual`,
		issue: func(user string, groups []string) []string {
			command := []string{"k0s", "kubeconfig", "create"}
			if len(groups) > 0 {
				command = append(command, "--groups="+strings.Join(groups, ","))
			}
			return append(command, "--", user)
		},
	}
}

func microK8s() Remedies {
	const refreshServer = "`microk8s refresh-certs --cert server.crt` on each node"
	const refreshCA = "with MicroK8s, run `microk8s refresh-certs --cert ca.crt`; other nodes must then join again"
	return Remedies{
		Name:        "MicroK8s",
		RenewServer: "with MicroK8s, run " + refreshServer,
		AddName:     "with MicroK8s, add it to certs/csr.conf.template and run " + refreshServer,
		// The administrator's certificate lasts as long as the CA, and is made with it.
		RenewAdmin: refreshCA,
		ReplaceCA:  refreshCA,
	}
}
