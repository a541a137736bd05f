package restore

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/url"
	"slices"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/inventory"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/kube"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/program"
)

// Answers are the signs of life of the backup's cluster, each as HOST:PORT.
type Answers struct {
	// Own lead to this machine's API server, and Others to another's or to another machine's etcd.
	Own, Others []string
	// Forbidden says that the machine's sshd forwards no connection, so that silence proves nothing.
	Forbidden bool
}

// findAnswers connects from the machine, since that is where the cluster's own names and addresses mean something.
func (f *Flow) findAnswers(ctx context.Context, own Source) Answers {
	var answers Answers
	var mutex sync.Mutex
	var group sync.WaitGroup
	ask := func(address string, isOwn func(*x509.Certificate) bool, probe prober) {
		group.Go(func() {
			shown, err := kube.Probe(ctx, func(ctx context.Context) (*x509.Certificate, error) { return probe(ctx, address) })
			failure, _ := errors.AsType[*sshclient.Error](err)
			mutex.Lock()
			defer mutex.Unlock()
			switch {
			case err == nil && isOwn(shown):
				answers.Own = append(answers.Own, address)
			case err == nil:
				answers.Others = append(answers.Others, address)
			case failure != nil && failure.Failure == sshclient.ForwardingRefused:
				answers.Forbidden = true
			}
		})
	}
	never := func(*x509.Certificate) bool { return false }
	// An endpoint may lead back here. Controllers may share a certificate, but then their own addresses show them.
	for _, address := range f.endpoints(own) {
		ask(address, own.Serving.Equal, f.apiProber(own))
	}
	for _, address := range f.otherServers(own) {
		ask(address, never, f.apiProber(own))
	}
	for _, address := range f.otherMembers(own) {
		ask(address, never, f.listens)
	}
	group.Wait()
	slices.Sort(answers.Own)
	answers.Others = slices.Compact(slices.Sorted(slices.Values(answers.Others)))
	return answers
}

func (s Snapshot) endpoints(own Source) []string {
	addresses := []string{own.APIServer.LocalAddress()}
	for _, server := range own.Servers {
		addresses = append(addresses, kube.Address(&rest.Config{Host: server}))
	}
	return slices.Compact(slices.Sorted(slices.Values(addresses)))
}

func (s Snapshot) isElsewhere(address string) bool {
	host := inventory.HostOf(address)
	return !program.IsLoopback(host) && host != s.Node.Machine.Name && !slices.Contains(s.Node.Machine.Addresses, host)
}

func (s Snapshot) otherServers(own Source) []string {
	var addresses []string
	for _, source := range s.Sources {
		if host := source.APIServer.Flag("advertise-address"); host != "" && source.Files != own.Files {
			addresses = append(addresses, net.JoinHostPort(host, source.APIServer.SecurePort()))
		}
	}
	return addresses
}

// otherMembers matter for a snapshot, which starts a second etcd. An API server that lists both would write to either.
func (s Snapshot) otherMembers(own Source) []string {
	if s.Backup.Snapshot == nil {
		return nil
	}
	urls := own.APIServer.List("etcd-servers")
	for _, source := range s.Sources {
		urls = append(urls, source.Etcd.List("advertise-client-urls")...)
	}
	var addresses []string
	for _, text := range urls {
		parsed, err := url.Parse(text)
		isOwn := slices.Contains(own.Etcd.List("advertise-client-urls"), text)
		if err == nil && !isOwn && s.isElsewhere(parsed.Host) {
			addresses = append(addresses, parsed.Host)
		}
	}
	return addresses
}

// prober fails unless the cluster answers at the address. It gives the server's certificate, if it asks for one.
type prober func(ctx context.Context, address string) (*x509.Certificate, error)

func (f *Flow) listens(ctx context.Context, address string) (*x509.Certificate, error) {
	conn, err := f.login().Dial(ctx, "tcp", address)
	if err == nil {
		_ = conn.Close()
	}
	return nil, err
}

// apiProber takes a certificate of the backup's CA for an answer, even one that has expired.
func (f *Flow) apiProber(own Source) prober {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(own.Login.CAData)
	return func(ctx context.Context, address string) (*x509.Certificate, error) {
		conn, err := f.login().Dial(ctx, "tcp", address)
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		client := tls.Client(conn, &tls.Config{RootCAs: roots, ServerName: kube.ServiceName})
		err = client.HandshakeContext(ctx)
		if err == nil {
			return client.ConnectionState().PeerCertificates[0], nil
		}
		failed, wasShown := errors.AsType[*tls.CertificateVerificationError](err)
		if !wasShown {
			return nil, err
		}
		leaf, intermediates := failed.UnverifiedCertificates[0], x509.NewCertPool()
		for _, certificate := range failed.UnverifiedCertificates[1:] {
			intermediates.AddCert(certificate)
		}
		_, err = leaf.Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates, CurrentTime: leaf.NotAfter})
		return leaf, err
	}
}
