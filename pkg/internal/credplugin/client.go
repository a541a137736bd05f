package credplugin

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"sync"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
)

// HTTPClient is rest.HTTPClientFor, but LogIn runs the plugin: before the first request, and again once the
// credential has expired or the server has rejected it. The config's Timeout starts when the plugin has finished.
func HTTPClient(from *rest.Config) (*http.Client, error) {
	config := *from
	config.UserAgent = cmp.Or(config.UserAgent, rest.DefaultKubernetesUserAgent())
	if !usesPlugin(&config) {
		return rest.HTTPClientFor(&config)
	}
	return &http.Client{Transport: &renewingTransport{config: &config}}, nil
}

// renewingTransport keeps a client for the latest credential. A new certificate needs new connections.
type renewingTransport struct {
	config *rest.Config

	mutex      sync.Mutex
	credential *Credential
	client     *http.Client
}

func (t *renewingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	session, credential, err := obtain(request.Context(), t.config)
	if err != nil {
		return nil, err
	}
	client, err := t.clientFor(credential)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if failed, isWrapped := errors.AsType[*url.Error](err); isWrapped {
		return nil, failed.Err // the outer client names the request again
	}
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		session.reject(credential)
	}
	return response, err
}

func (t *renewingTransport) clientFor(credential *Credential) (*http.Client, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if credential == t.credential {
		return t.client, nil
	}
	client, err := rest.HTTPClientFor(withCredential(t.config, credential))
	if err != nil {
		return nil, err
	}
	if t.client != nil {
		utilnet.CloseIdleConnectionsFor(t.client.Transport)
	}
	t.credential = credential
	t.client = client
	return client, nil
}
