package kubeflags

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/plugin/pkg/client/auth/exec"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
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

// AddKubercTo adds --kuberc.
func (f *Flags) AddKubercTo(flags *pflag.FlagSet) {
	flags.StringVar(&f.kuberc, "kuberc", "", "A kuberc `FILE` in place of yours")
}

// PluginPolicy reads the kuberc that kubectl would, since kubectl applies it in its own process only.
// Where the file cannot be understood it gives an error and, unlike kubectl, a policy that runs nothing.
func (f *Flags) PluginPolicy() (clientcmdapi.PluginPolicy, error) {
	isOff := os.Getenv("KUBERC") == "off" || strings.EqualFold(os.Getenv("KUBECTL_KUBERC"), "false")
	if f.kuberc == "" && isOff {
		return clientcmdapi.PluginPolicy{}, nil
	}
	named := cmp.Or(f.kuberc, os.Getenv("KUBERC"))
	path := cmp.Or(named, filepath.Join(clientcmd.RecommendedConfigDir, "kuberc"))
	policy, err := readPolicy(path)
	if err == nil || named == "" && errors.Is(err, fs.ErrNotExist) {
		return policy, nil
	}
	err = fmt.Errorf("the plugin policy in %s cannot be read: %w", console.ShortPath(path), err)
	return clientcmdapi.PluginPolicy{PolicyType: clientcmdapi.PluginPolicyDenyAll}, cli.Hint(err, "mend that file")
}

// ApplyPluginPolicy puts the target's credential plugin, if it has one, under that policy.
func (f *Flags) ApplyPluginPolicy(target *kubeconfig.Target) error {
	if target.User == nil || target.User.Exec == nil {
		return nil
	}
	var err error
	target.User.Exec.PluginPolicy, err = f.PluginPolicy()
	return err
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
