package kubeconfigaudit

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/plugin/pkg/client/auth/exec"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
)

// preference is the part of a kuberc that is about credential plugins.
type preference struct {
	Kind                      string
	CredentialPluginPolicy    clientcmdapi.PolicyType
	CredentialPluginAllowlist []struct {
		// Name is what Command was called before kubectl 1.36.
		Name, Command string
	}
}

// pluginPolicy reads the kuberc that kubectl would, since kubectl applies it in its own process only.
// Unlike kubectl, it runs nothing where the file cannot be understood.
func pluginPolicy(named string) (*clientcmdapi.PluginPolicy, error) {
	if named == "" && (os.Getenv("KUBERC") == "off" || strings.EqualFold(os.Getenv("KUBECTL_KUBERC"), "false")) {
		return new(clientcmdapi.PluginPolicy), nil
	}
	named = cmp.Or(named, os.Getenv("KUBERC"))
	path := cmp.Or(named, filepath.Join(clientcmd.RecommendedConfigDir, "kuberc"))
	policy, err := readPolicy(path)
	if named == "" && errors.Is(err, fs.ErrNotExist) {
		return new(clientcmdapi.PluginPolicy), nil
	} else if err != nil {
		err = fmt.Errorf("the plugin policy in %s cannot be read: %w", console.ShortPath(path), err)
		return nil, cli.Hint(err, "mend that file, or drop --exec-credentials")
	}
	return &policy, nil
}

func readPolicy(path string) (clientcmdapi.PluginPolicy, error) {
	var policy clientcmdapi.PluginPolicy
	opened, err := os.Open(path)
	if err != nil {
		return policy, err
	}
	defer opened.Close()
	var found preference
	for documents := utilyaml.NewYAMLToJSONDecoder(opened); found.Kind != "Preference"; {
		if found.CredentialPluginPolicy != "" {
			return policy, errors.New("its kind is not Preference")
		}
		found = preference{}
		if err := documents.Decode(&found); errors.Is(err, io.EOF) {
			return policy, nil
		} else if err != nil {
			return policy, errors.New("it is not a valid kuberc") // the parser may quote an alias's --token
		}
	}
	policy.PolicyType = found.CredentialPluginPolicy
	for _, entry := range found.CredentialPluginAllowlist {
		policy.Allowlist = append(policy.Allowlist,
			clientcmdapi.AllowlistEntry{Command: cmp.Or(entry.Command, entry.Name)})
	}
	return policy, exec.ValidatePluginPolicy(policy)
}
