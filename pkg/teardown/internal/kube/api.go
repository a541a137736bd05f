// Package kube reads a cluster's API, checks permissions, and cordons and deletes Nodes.
package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/internal/credplugin"
	"github.com/kubectl-belay/belay/pkg/internal/kubeapi"
	"github.com/kubectl-belay/belay/pkg/internal/namedfile"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/journal"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
)

const (
	requestTimeout = 30 * time.Second
	// ProbeTimeout is for an API server that may well be gone.
	ProbeTimeout = 10 * time.Second
	// ServiceName is in every API server's certificate, since pods reach them all by it.
	ServiceName = "kubernetes.default"
)

// API is a way into the cluster. It is safe for concurrent use.
type API struct {
	Config *rest.Config
	Client kubernetes.Interface
}

// New connects to nothing yet.
func New(from *rest.Config) (API, error) {
	config := rest.CopyConfig(from)
	config.Timeout = cmp.Or(config.Timeout, requestTimeout)
	config.QPS = -1
	config.ContentType = runtime.ContentTypeProtobuf
	config.WarningHandler = rest.NoWarnings{}
	web, err := credplugin.HTTPClient(config)
	if err != nil {
		return API{Config: config}, err
	}
	client, err := kubernetes.NewForConfigAndClient(config, web)
	return API{config, client}, err
}

// LogIn is New for the user's own context. It runs any credential plugin now, so that the time that a person
// takes counts against no request.
func LogIn(ctx context.Context, config *rest.Config) (API, error) {
	_, err := credplugin.LogIn(ctx, config)
	if err != nil {
		return API{Config: config}, err
	}
	return New(config)
}

// UID is kube-system's, since every kubeadm cluster has the same name.
func (a API) UID(ctx context.Context) (string, error) {
	system, err := a.Client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return string(system.UID), nil
}

// ProbeUID is UID within ProbeTimeout, even if a credential plugin hangs.
func (a API) ProbeUID(ctx context.Context) (string, error) { return Probe(ctx, a.UID) }

// Probe gives a request ProbeTimeout, even if a credential plugin hangs.
func Probe[T any](ctx context.Context, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, ProbeTimeout, fmt.Errorf("no answer came within %s", ProbeTimeout))
	defer cancel()
	return First(ctx, request)
}

// First runs the tries at once, and gives the first success, or else the last failure.
func First[T any](ctx context.Context, tries ...func(context.Context) (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes := make(chan outcome, len(tries))
	for _, try := range tries {
		go func() {
			value, err := try(ctx)
			outcomes <- outcome{value, err}
		}()
	}
	last := outcome{err: errors.New("there is no server to ask")}
	for range tries {
		select {
		case last = <-outcomes:
		case <-ctx.Done():
			return last.value, context.Cause(ctx)
		}
		if last.err == nil {
			break
		}
	}
	return last.value, last.err
}

// IsSilence is true of any failure but a working API server's refusal, or that of the user's own kuberc.
func IsSilence(err error) bool {
	isRefusal := apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) || errors.Is(err, credplugin.ErrDenied)
	return err != nil && !isRefusal
}

// TrustedBy gives the CAs that a configuration names.
func TrustedBy(config *rest.Config) []byte { return namedfile.Content(config.CAData, config.CAFile) }

// Address is the HOST:PORT of a configuration's server.
func Address(config *rest.Config) string {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return config.Host
	}
	return net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "443"))
}

// ServerOf describes the way that the access takes, for a record.
func ServerOf(access model.Access) journal.Server {
	trusts := certs.Pins(TrustedBy(access.Config))
	return journal.Server{Address: Address(access.Config), Bastion: access.Bastion, Trusts: trusts}
}

// At leads to one API server, with the user's credentials, once it shows a certificate of the cluster's CA.
// With a nil dial, the server is dialled directly.
func At(user *rest.Config, caBundle []byte, address string, dial model.DialFunc) (API, error) {
	config := rest.CopyConfig(user)
	config.Host = "https://" + address
	config.ServerName = ServiceName
	config.CAData = slices.Concat(caBundle, []byte("\n"), TrustedBy(user))
	config.CAFile = ""
	config.Insecure = false
	config.Dial = nil
	if dial != nil {
		kubeapi.Through(config, dial)
	}
	return New(config)
}

// Find gives the first of the servers that answers as this cluster, by the first dialer that reaches one.
func Find(
	ctx context.Context, user *rest.Config, cluster Cluster, servers []string, dialers ...model.DialFunc,
) (API, error) {
	var found API
	var err error
	for _, dial := range dialers {
		var tries []func(context.Context) (API, error)
		for _, address := range servers {
			tries = append(tries, func(ctx context.Context) (API, error) {
				server, err := At(user, cluster.CABundle, address, dial)
				if err != nil {
					return server, err
				}
				return server, server.Serves(ctx, cluster.UID)
			})
		}
		found, err = First(ctx, tries...)
		if err == nil {
			break
		}
	}
	return found, err
}

// Serves gives nil if the server answers as the cluster with this UID.
func (a API) Serves(ctx context.Context, uid string) error {
	found, err := a.ProbeUID(ctx)
	if err == nil && found != uid {
		return fmt.Errorf("%s serves another cluster", Address(a.Config))
	}
	return err
}
