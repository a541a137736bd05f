package host

import (
	"context"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/shell"
)

// Credentials say whose node the kubelet takes itself for. Each part is empty where its file is gone.
type Credentials struct {
	Node   string
	CAs    []certs.Pin
	Server string
}

// Exist says whether the machine still has any.
func (c Credentials) Exist() bool { return c.Node != "" || len(c.CAs) > 0 }

var kubeconfigField = regexp.MustCompile(`(server|certificate-authority-data|client-certificate-data): *"?([^\s"]+)`)

// readCredentials leaves every private key on the machine.
func (h *Host) readCredentials(ctx context.Context) (Credentials, error) {
	var fields, caFile, clientFile string
	err := h.ask(ctx,
		question{shell.Line(`grep -sE '^ *(server|certificate-authority-data|client-certificate-data):' %s || :`, kubeletKubeconfig), &fields},
		question{readIfPresent("/etc/kubernetes/pki/ca.crt"), &caFile},
		question{shell.Line(`[ ! -f %s ] || sed -n '/BEGIN CERTIFICATE/,/END CERTIFICATE/p' %[1]s`, h.Record.Paths.Certificates+"/kubelet-client-current.pem"), &clientFile},
	)
	var credentials Credentials
	ca, client := []byte(caFile), []byte(clientFile)
	for _, match := range kubeconfigField.FindAllStringSubmatch(fields, -1) {
		switch data, _ := base64.StdEncoding.DecodeString(match[2]); match[1] {
		case "server":
			credentials.Server = match[2]
		case "certificate-authority-data":
			ca = data
		default:
			client = data
		}
	}
	credentials.CAs, credentials.Node = certs.Pins(ca), NodeNameIn(client)
	return credentials, err
}

// NodeNameIn gives the node that a kubelet's client certificate was issued to, or "".
func NodeNameIn(certificate []byte) string {
	if chain := certs.Parse(certificate); len(chain) > 0 {
		return strings.TrimPrefix(chain[0].Subject.CommonName, "system:node:")
	}
	return ""
}

// KubeletLogin gives the kubelet's own way into its cluster, key included, or nil if it has none.
// It takes only the server and the certificates: a plugin named in the file is never run here.
func (h *Host) KubeletLogin(ctx context.Context) (*rest.Config, error) {
	var content string
	if err := h.ask(ctx, question{readIfPresent(kubeletKubeconfig), &content}); err != nil || content == "" {
		return nil, err
	}
	file, err := clientcmd.Load([]byte(content))
	if err != nil || file.Contexts[file.CurrentContext] == nil {
		return nil, fmt.Errorf("%s is not a working kubeconfig", kubeletKubeconfig)
	}
	current := file.Contexts[file.CurrentContext]
	cluster, user := file.Clusters[current.Cluster], file.AuthInfos[current.AuthInfo]
	if cluster == nil || user == nil {
		return nil, fmt.Errorf("%s is not a working kubeconfig", kubeletKubeconfig)
	}
	var ca, certificate, key string
	err = h.ask(ctx, question{readIfPresent(cluster.CertificateAuthority), &ca},
		question{readIfPresent(user.ClientCertificate), &certificate}, question{readIfPresent(user.ClientKey), &key})
	return &rest.Config{Host: cluster.Server, TLSClientConfig: rest.TLSClientConfig{
		ServerName: cluster.TLSServerName,
		CAData:     append(cluster.CertificateAuthorityData, ca...),
		CertData:   append(user.ClientCertificateData, certificate...),
		KeyData:    append(user.ClientKeyData, key...),
	}}, err
}
