package distro

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/program"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
)

// Credentials say whose node the kubelet takes itself for. Each part is empty where its file is gone.
type Credentials struct {
	Node   string
	CAs    []certs.Pin
	Server string
	// Files are those that its kubeconfig names.
	Files []string
}

// Exist says whether the machine still has any.
func (c Credentials) Exist() bool { return c.Node != "" || len(c.CAs) > 0 }

// KubeletKubeconfig is where a machine with these parts has it.
func KubeletKubeconfig(parts state.Parts) string {
	return cmp.Or(parts.Agent.Kubeconfig, parts.Kubeconfig, kubeadmKubeconfig)
}

// login is a kubeconfig's current context, with absolute paths.
type login struct {
	cluster clientcmdapi.Cluster
	user    clientcmdapi.AuthInfo
}

// parseLogin gives no cause in its errors, since clientcmd's can quote a key.
func parseLogin(file, content string) (login, error) {
	// The parser takes hundreds of times a file's size.
	const maxSize = 1 << 20
	if len(content) > maxSize {
		return login{}, errors.New(file + " is too large for a kubelet's kubeconfig")
	}
	config, err := clientcmd.Load([]byte(content))
	if err != nil {
		return login{}, errors.New(file + " is not a kubeconfig")
	}
	current := config.Contexts[config.CurrentContext]
	if current == nil || config.Clusters[current.Cluster] == nil || config.AuthInfos[current.AuthInfo] == nil {
		return login{}, errors.New(file + " has no current context with a cluster and a user")
	}
	l := login{*config.Clusters[current.Cluster], *config.AuthInfos[current.AuthInfo]}
	l.cluster.CertificateAuthority = beside(file, l.cluster.CertificateAuthority)
	l.user.ClientCertificate = beside(file, l.user.ClientCertificate)
	l.user.ClientKey = beside(file, l.user.ClientKey)
	return l, nil
}

// beside resolves a path that a file names, as a kubeconfig's are. It keeps "".
func beside(file, named string) string { return program.Program{Dir: path.Dir(file)}.Absolute(named) }

func usualCredentials() []string {
	var usual []string
	for _, l := range layouts() {
		usual = append(usual, l.credentials()...)
	}
	return usual
}

func (d *discovery) stampUsualCredentials(ctx context.Context) error {
	return d.stamp(ctx, usualCredentials()...)
}

// stamp keeps a file's first stamp, so that one which changes while it is read fails the claim.
func (d *discovery) stamp(ctx context.Context, files ...string) error {
	files = slices.DeleteFunc(files, func(file string) bool {
		_, stamped := d.Stamps[file]
		return stamped || file == ""
	})
	stamps := make([]string, len(files))
	questions := make([]remote.Question, len(files))
	for i, file := range files {
		questions[i] = remote.StampFiles.With(file).Into(&stamps[i])
	}
	err := d.conn.Ask(ctx, questions...)
	for i, file := range files {
		d.Stamps[file] = stamps[i]
	}
	return err
}

func (d *discovery) readCredentials(ctx context.Context) error {
	kubeconfig := KubeletKubeconfig(d.Parts)
	if err := d.stamp(ctx, kubeconfig); err != nil {
		return err
	}
	var kubelet login
	if d.Stamps[kubeconfig] != "" {
		content, err := d.conn.Do(ctx, remote.ReadFiles.With(kubeconfig))
		if err != nil {
			return err
		}
		kubelet, err = parseLogin(kubeconfig, content)
		if err != nil {
			d.Unreadable = err.Error()
		}
	}
	d.Credentials.Server = kubelet.cluster.Server
	named := []string{kubelet.cluster.CertificateAuthority, kubelet.user.ClientCertificate, kubelet.user.ClientKey}
	for _, file := range named {
		if file != "" {
			d.Credentials.Files = append(d.Credentials.Files, file)
		}
	}

	caFile := cmp.Or(kubelet.cluster.CertificateAuthority, kubeadmPKI+"/ca.crt")
	ca, err := d.readCertificates(ctx, kubeconfig, kubelet.cluster.CertificateAuthorityData, caFile)
	if err != nil {
		return err
	}
	clientFile := cmp.Or(kubelet.user.ClientCertificate, d.Paths.Certificates+"/kubelet-client-current.pem")
	client, err := d.readCertificates(ctx, kubeconfig, kubelet.user.ClientCertificateData, clientFile)
	d.Credentials.CAs = certs.Pins(ca)
	d.Credentials.Node = nodeNameIn(client)
	return err
}

// readCertificates gives those that are embedded in a kubeconfig, else those of the file.
func (d *discovery) readCertificates(
	ctx context.Context, kubeconfig string, embedded []byte, file string,
) ([]byte, error) {
	if err := d.stamp(ctx, file); err != nil {
		return nil, err
	}
	if len(embedded) > 0 {
		if len(certs.Parse(embedded)) == 0 {
			d.Unreadable = cmp.Or(d.Unreadable, kubeconfig+" has a certificate that is damaged")
		}
		return embedded, nil
	}
	content, err := d.conn.Do(ctx, remote.ReadCertificates.With(file))
	if d.Stamps[file] != "" && len(certs.Parse([]byte(content))) == 0 {
		d.Unreadable = cmp.Or(d.Unreadable, file+" holds no certificate")
	}
	return []byte(content), err
}

func (d *discovery) readControlPlaneCA(ctx context.Context) error {
	apiServer := d.ControlPlane.APIServer
	if err := d.stamp(ctx, apiServer.File("tls-private-key-file")); err != nil {
		return err
	}
	candidates := append([]string{apiServer.File("client-ca-file")}, TraitsOf(d.Parts).CAFiles...)
	present, err := d.conn.List(ctx, remote.ListRegularFiles.With(candidates...))
	if err != nil || len(present) == 0 {
		return err
	}
	bundle, err := d.readCertificates(ctx, "", nil, present[0])
	d.ControlPlane.CAs = certs.Pins(bundle)
	return err
}

// nodeNameIn gives the node that a kubelet's client certificate was issued to, or "".
func nodeNameIn(certificate []byte) string {
	chain := certs.Parse(certificate)
	if len(chain) == 0 {
		return ""
	}
	if name, isNodes := strings.CutPrefix(chain[0].Subject.CommonName, "system:node:"); isNodes {
		return name
	}
	return ""
}

func readLogin(ctx context.Context, conn *remote.Conn, file string) (login, error) {
	content, err := conn.Do(ctx, remote.ReadFiles.With(file))
	if err != nil {
		return login{}, err
	}
	return parseLogin(file, content)
}

// ClusterEndpoint is the server of a kubeadm control plane's administrator, or "". Its kubelet knows only its own.
func ClusterEndpoint(ctx context.Context, conn *remote.Conn) string {
	admin, _ := readLogin(ctx, conn, kubeadmAdmin) // a worker has none, and a lost shell shows at the next call
	return admin.cluster.Server
}

// KubeletLogin gives the kubelet's own way into its cluster, key included. It takes only the
// server and the certificates: a plugin that the file names is never run here.
func KubeletLogin(ctx context.Context, conn *remote.Conn, parts state.Parts) (*rest.Config, error) {
	kubelet, err := readLogin(ctx, conn, KubeletKubeconfig(parts))
	if err != nil {
		return nil, err
	}
	var ca, certificate, key string
	err = conn.Ask(ctx,
		remote.ReadFiles.With(kubelet.cluster.CertificateAuthority).Into(&ca),
		remote.ReadFiles.With(kubelet.user.ClientCertificate).Into(&certificate),
		remote.ReadFiles.With(kubelet.user.ClientKey).Into(&key))
	return kubelet.restConfig(ca, certificate, key), err
}

// restConfig takes the content of the files that the login names.
func (l login) restConfig(ca, certificate, key string) *rest.Config {
	return &rest.Config{Host: l.cluster.Server, TLSClientConfig: rest.TLSClientConfig{
		ServerName: l.cluster.TLSServerName,
		CAData:     append(l.cluster.CertificateAuthorityData, ca...),
		CertData:   append(l.user.ClientCertificateData, certificate...),
		KeyData:    append(l.user.ClientKeyData, key...),
	}}
}
