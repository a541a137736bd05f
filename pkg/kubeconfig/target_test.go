package kubeconfig

import (
	"context"
	"errors"
	"os"
	"slices"
	"testing"
	"testing/synctest"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const sharedPlugin = `
clusters:
- {name: a, cluster: {server: "https://a", tls-server-name: inner, extensions: [{name: client.authentication.k8s.io/exec, extension: {audience: a}}]}}
- {name: b, cluster: {server: "https://b", extensions: [{name: client.authentication.k8s.io/exec, extension: {audience: b}}]}}
contexts:
- {name: a, context: {cluster: a, user: me}}
- {name: b, context: {cluster: b, user: me}}
users:
- {name: me, user: {exec: {apiVersion: client.authentication.k8s.io/v1, command: login, interactiveMode: Never}}}
`

func selectIn(t *testing.T, config *Config, overrides clientcmd.ConfigOverrides) (*Target, *rest.Config) {
	target, err := config.Select(overrides)
	must(t, err)
	client, err := target.RESTConfig()
	must(t, err)
	return target, client
}

func TestContextsThatShareAPluginEachGiveItTheirOwnClustersSettings(t *testing.T) {
	config, err := Load(newFile(t, sharedPlugin))
	must(t, err)
	_, first := selectIn(t, config, clientcmd.ConfigOverrides{CurrentContext: "a"})
	selectIn(t, config, clientcmd.ConfigOverrides{CurrentContext: "b"})
	if settings := string(first.ExecProvider.Config.(*runtime.Unknown).Raw); settings != `{"audience":"a"}` {
		t.Errorf("the plugin of a gets %s", settings)
	}
}

func TestTargetHasTheServerNameThatClientGoUses(t *testing.T) {
	config, err := Load(newFile(t, sharedPlugin))
	must(t, err)
	for _, flags := range []clientcmdapi.Cluster{{}, {Server: "https://c"}, {TLSServerName: "other"}} {
		target, client := selectIn(t, config, clientcmd.ConfigOverrides{CurrentContext: "a", ClusterInfo: flags})
		if target.Cluster.TLSServerName != client.ServerName {
			t.Errorf("got %q, want %q", target.Cluster.TLSServerName, client.ServerName)
		}
	}
}

// client-go would lock it twice to save a refreshed token, and fail on its own lock.
func TestFileThatIsListedTwiceIsReadOnce(t *testing.T) {
	path := newFile(t, plain)
	config, err := Load(path, path)
	must(t, err)
	if !slices.Equal(config.Files(), []string{path}) {
		t.Error(config.Files())
	}
}

func TestInterruptedWaitForALockIsNotBlamedOnItsHolder(t *testing.T) {
	path := newFile(t, plain)
	must(t, os.WriteFile(path+".lock", nil, 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := SetBastion(ctx, path, "prod", "gate", ""); !errors.Is(err, context.Canceled) || !exists(path+".lock") {
		t.Errorf("got %v", err)
	}
}

// The bubble's clock stands still while the writer runs, so Load is sure to have met the empty file.
func TestFileThatKubectlIsWritingIsNotTakenForEmpty(t *testing.T) {
	path := newFile(t, "")
	must(t, os.WriteFile(path+".lock", nil, 0o600))
	synctest.Test(t, func(t *testing.T) {
		loaded := make(chan *Config, 1)
		go func() {
			config, _ := Load(path)
			loaded <- config
		}()
		synctest.Wait()
		must(t, os.WriteFile(path, []byte(plain), 0o600))
		must(t, os.Remove(path+".lock"))
		if config := <-loaded; config == nil || len(config.Clusters()) == 0 {
			t.Error("the file's cluster was not read")
		}
	})
}
