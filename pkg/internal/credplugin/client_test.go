//go:build unix

package credplugin

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authv1 "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"

	"github.com/kubectl-belay/belay/internal/hint"
)

// fixture is a server that answers with the credential that it got, and a plugin that prints the file "answer".
type fixture struct {
	t      *testing.T
	dir    string
	config *rest.Config
}

func newFixture(t *testing.T, before string) fixture {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		shown := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		if certificates := r.TLS.PeerCertificates; len(certificates) > 0 {
			shown = certificates[0].DNSNames[0]
		}
		if shown == "revoked" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, shown) //nolint:gosec // no browser reads it
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	t.Cleanup(server.Close)
	dir := t.TempDir()
	return fixture{t, dir, &rest.Config{
		Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true},
		ExecProvider: &clientcmdapi.ExecConfig{
			APIVersion: authv1.SchemeGroupVersion.String(), InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
			Command: "sh", Args: []string{"-c", `cd "$0"; echo >>runs; ` + before + "\ncat answer", dir},
		},
	}}
}

func (f fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f fixture) answer(status authv1.ExecCredentialStatus) {
	kind := metav1.TypeMeta{Kind: "ExecCredential", APIVersion: f.config.ExecProvider.APIVersion}
	content, err := json.Marshal(authv1.ExecCredential{TypeMeta: kind, Status: &status})
	f.must(err)
	f.must(os.WriteFile(filepath.Join(f.dir, "answer"), content, 0o600))
}

func (f fixture) runs() int {
	lines, _ := os.ReadFile(filepath.Join(f.dir, "runs")) // none before the first run
	return len(lines)
}

func (f fixture) client() *http.Client {
	client, err := HTTPClient(f.config)
	f.must(err)
	return client
}

// shown gives the credential that the server saw, or the error.
func (f fixture) shown(client *http.Client) string {
	response, err := client.Get(f.config.Host) //nolint:noctx // the test's own server answers
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func TestCredentialIsRenewedOnlyWhenItExpiresOrIsRejected(t *testing.T) {
	for kind, credential := range map[string]func(name string) authv1.ExecCredentialStatus{
		"token": func(name string) authv1.ExecCredentialStatus { return authv1.ExecCredentialStatus{Token: name} },
		"certificate": func(name string) authv1.ExecCredentialStatus {
			certificate, key, _ := cert.GenerateSelfSignedCertKey(name, nil, nil)
			return authv1.ExecCredentialStatus{ClientCertificateData: string(certificate), ClientKeyData: string(key)}
		},
	} {
		t.Run(kind, func(t *testing.T) {
			f := newFixture(t, "")
			client := f.client()
			var seen []string
			for _, name := range []string{"expired", "revoked", "lasting", "unneeded"} {
				status := credential(name)
				status.ExpirationTimestamp = new(metav1.NewTime(time.Now().Add(time.Hour)))
				if name == "expired" {
					status.ExpirationTimestamp = new(metav1.NewTime(time.Now().Add(-time.Hour)))
				}
				f.answer(status)
				seen = append(seen, f.shown(client))
			}
			if got := fmt.Sprint(seen, f.runs()); got != "[expired revoked lasting lasting] 3" {
				t.Error(got)
			}
		})
	}
}

func TestManyClientsShareOneLogin(t *testing.T) {
	f := newFixture(t, "")
	f.answer(authv1.ExecCredentialStatus{Token: "one"})
	var group sync.WaitGroup
	for range 8 {
		client := f.client()
		group.Go(func() {
			if shown := f.shown(client); shown != "one" {
				t.Error(shown)
			}
		})
	}
	group.Wait()
	if f.runs() != 1 {
		t.Errorf("the plugin ran %d times", f.runs())
	}
}

func TestAnotherCredentialWinsOverThePlugin(t *testing.T) {
	f := newFixture(t, "")
	f.config.BearerToken = "own"
	if shown := f.shown(f.client()); shown != "own" || f.runs() != 0 {
		t.Errorf("the server saw %q, and the plugin ran %d times", shown, f.runs())
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func TestRequestsTimeoutStartsWhenThePluginHasFinished(t *testing.T) {
	f := newFixture(t, "sleep 0.1; touch finished")
	f.answer(authv1.ExecCredentialStatus{Token: "late"})
	f.config.Timeout = time.Hour
	var deadline time.Time
	f.config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripFunc(func(request *http.Request) (*http.Response, error) {
			deadline, _ = request.Context().Deadline()
			return next.RoundTrip(request)
		})
	})
	shown := f.shown(f.client())
	finished, err := os.Stat(filepath.Join(f.dir, "finished"))
	f.must(err)
	if began := deadline.Add(-time.Hour); shown != "late" || began.Before(finished.ModTime()) {
		t.Errorf("the server saw %q; the timeout began at %s, and the plugin finished at %s", shown, began, finished.ModTime())
	}
}

func TestFailureNamesThePluginAndWhatToDo(t *testing.T) {
	for want, arrange := range map[string]func(*testing.T, *clientcmdapi.ExecConfig){
		`"sh" is not allowed | if you trust it`: func(_ *testing.T, plugin *clientcmdapi.ExecConfig) {
			plugin.PluginPolicy.PolicyType = clientcmdapi.PluginPolicyDenyAll
		},
		`"sh" failed with exit status 3 | see what it printed`: func(_ *testing.T, plugin *clientcmdapi.ExecConfig) {
			plugin.Args[1] = "exit 3"
		},
		`not found in $PATH | ask the platform team`: func(_ *testing.T, plugin *clientcmdapi.ExecConfig) {
			plugin.Command = "absent-plugin"
			plugin.InstallHint = "ask the platform team"
		},
		`"sh" needs a terminal on the standard input | run this on a terminal`: func(_ *testing.T, plugin *clientcmdapi.ExecConfig) {
			plugin.InteractiveMode = clientcmdapi.AlwaysExecInteractiveMode
			plugin.StdinUnavailable = true
		},
		`"sh" gave no answer within 50ms, and was stopped | if the login needs longer`: func(t *testing.T, plugin *clientcmdapi.ExecConfig) {
			t.Setenv(envTimeout, "50ms")
			plugin.Args[1] = "exec sleep 600"
		},
		envTimeout + ` cannot be "0" | use a duration above zero`: func(t *testing.T, _ *clientcmdapi.ExecConfig) {
			t.Setenv(envTimeout, "0")
		},
	} {
		t.Run(want, func(t *testing.T) {
			config := newFixture(t, "").config
			arrange(t, config.ExecProvider)
			_, err := LogIn(t.Context(), config)
			if got := fmt.Sprint(err, " | ", hint.Of(err)); !strings.Contains(got, want) {
				t.Error(got)
			}
		})
	}
}

func TestEndOfTheContextStopsThePluginAndIsNotBlamedOnIt(t *testing.T) {
	enough := errors.New("enough")
	ctx, cancel := context.WithTimeoutCause(t.Context(), 50*time.Millisecond, enough)
	defer cancel()
	_, err := LogIn(ctx, newFixture(t, "exec sleep 600").config)
	if !errors.Is(err, enough) {
		t.Error(err)
	}
}
