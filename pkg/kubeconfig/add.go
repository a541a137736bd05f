package kubeconfig

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/pkg/internal/charset"
	"github.com/kubectl-belay/belay/pkg/kubeconfig/internal/yamledit"
)

// Addition is a cluster, a user and a context that all have one name.
type Addition struct {
	Name      string
	Cluster   *clientcmdapi.Cluster
	User      *clientcmdapi.AuthInfo
	Namespace string
	// Via, if it is set, is saved as the cluster's bastion.
	Via string
}

// Config gives the three entries by themselves, as if they were in a file of that name.
func (a Addition) Config(file string) (*Config, error) {
	content, err := a.encode()
	if err != nil {
		return nil, err
	}
	return Read(file, bytes.NewReader(content))
}

func (a Addition) encode() ([]byte, error) {
	cluster := a.Cluster.DeepCopy()
	if a.Via != "" {
		if cluster.Extensions == nil {
			cluster.Extensions = map[string]runtime.Object{}
		}
		bastion, _ := json.Marshal(Bastion{Version: bastionVersion, Via: a.Via}) // it holds only text and a number
		cluster.Extensions[bastionExtension] = &runtime.Unknown{Raw: bastion}
	}
	config := clientcmdapi.NewConfig()
	config.Clusters[a.Name] = cluster
	config.AuthInfos[a.Name] = a.User
	config.Contexts[a.Name] = &clientcmdapi.Context{Cluster: a.Name, AuthInfo: a.Name, Namespace: a.Namespace}
	return clientcmd.Write(*config)
}

// Add puts the entries into the first file, as kubectl would, and makes the context the current one if
// there is none. It refuses a name that any of the files defines.
func (d *Draft) Add(a Addition) error {
	config, err := d.Config()
	if err != nil {
		return err
	}
	for _, kind := range kinds {
		if config.FileOf(kind, a.Name) != "" {
			return fmt.Errorf("the kubeconfig already has a %s named %q", kind, a.Name)
		}
	}
	content, err := a.encode()
	if err != nil {
		return err
	}
	entries, err := yamledit.Parse(content)
	if err != nil {
		return err
	}
	d.revisions[0] = d.revisions[0].withMapping()
	return d.change(d.revisions[0].path, func(document *yamledit.Document) (_ *yamledit.Document, err error) {
		for _, kind := range kinds {
			item := entries.Node(yamledit.Key(kind.list())).Content[0]
			document, err = yamledit.AddItem(document, kind.list(), item)
			if err != nil {
				return nil, err
			}
		}
		if config.CurrentContext() != "" {
			return document, nil
		}
		return yamledit.Set(document, []yamledit.Step{yamledit.Key("current-context")}, a.Name)
	})
}

// withMapping gives a file that has nothing, or only comments, the first lines of a kubeconfig.
func (r revision) withMapping() revision {
	text, encoding, err := charset.Decode(r.after)
	if err != nil {
		return r
	}
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line != "" && line != "---" && !strings.HasPrefix(line, "#") {
			return r
		}
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return r.with(encoding.Encode(text + "apiVersion: v1\nkind: Config\n"))
}
