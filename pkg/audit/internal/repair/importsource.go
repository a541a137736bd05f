package repair

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/runtime"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/pkg/audit/internal/discover"
	"github.com/kubectl-belay/belay/pkg/audit/internal/mend"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/audit/internal/survey"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// selectSource gives the context to take, with its form mended.
func (i Import) selectSource(surveyor *survey.Surveyor) (*kubeconfig.Target, error) {
	draft := i.From.Clone()
	draft.Mend()
	for round := 0; ; round++ {
		config, err := draft.Config()
		if err != nil {
			return nil, refuseImport("fetch it again", "what is to be imported does not load: %w", err)
		}
		target, err := i.selectIn(config)
		if err != nil || i.Remote || round == mendingRounds {
			return target, err
		}
		reading, err := surveyor.Read(discover.Describe(discover.Source{Config: config}, surveyor.Options), target.Name)
		if err != nil {
			return nil, err
		}
		changes := mend.Changes(reading.Evidence)
		if len(changes) == 0 {
			return target, nil
		}
		for _, change := range changes {
			// What cannot be mended fails the proof, in the audit's own words.
			_ = draft.EditEntry(change.Kind, target.Entry(change.Kind), change.Edits...)
		}
	}
}

func (i Import) selectIn(config *kubeconfig.Config) (*kubeconfig.Target, error) {
	names := config.Contexts()
	if len(names) == 0 {
		return nil, refuseImport("fetch it again", "%s has no context to import", config.Files()[0])
	}
	choose := "give --context one of: " + strings.Join(names[:min(len(names), 10)], ", ")
	name := i.Context
	if name == "" {
		name, _ = currentOf(config, names)
	}
	if name == "" {
		return nil, refuseImport(choose, "%s has no current-context that names one to import", config.Files()[0])
	}
	target, err := config.Select(overridesFor(name, i))
	if err != nil && slices.Contains(names, name) {
		choose = "correct the name of its cluster there, or fetch it again"
	}
	if err != nil {
		return nil, refuseImport(choose, "%s cannot be imported: %w", config.Files()[0], err)
	}
	return target, nil
}

// entriesOf embeds the files that the source names, so that the result stands by itself.
func (i Import) entriesOf(source *kubeconfig.Target, options model.Options) (kubeconfig.Addition, error) {
	var none kubeconfig.Addition
	server, err := source.Server()
	user := source.User
	switch {
	case err != nil:
		return none, refuseImport("give its address with --server https://HOST:6443", "%w", err)
	case source.Cluster.InsecureSkipTLSVerify || server.Scheme != "https":
		const remedy = "import the control plane's own file, which has the CA, with --from-host DEST"
		return none, refuseImport(remedy, "the cluster's server is not verified, and only one that is can be imported")
	case user == nil:
		return none, refuseImport("fetch it again, with `kubectl config view --raw`", "the context has no user")
	case (user.Exec != nil || user.AuthProvider != nil) && (options.Plugins == nil || i.Remote):
		const remedy = "if you trust the file, import it with --from FILE and --exec-credentials"
		return none, refuseImport(remedy, "its credential comes from a plugin, which kubectl would run as you")
	}
	o := Trust{Remote: i.Remote}.offerOf(source)
	for field, isLost := range map[string]bool{
		"certificate-authority": source.Cluster.CertificateAuthority != "" && len(o.ca) == 0,
		"client-certificate":    user.ClientCertificate != "" && len(o.certificate) == 0,
		"client-key":            user.ClientKey != "" && len(o.key) == 0,
		"tokenFile":             user.TokenFile != "" && o.token == "",
	} {
		if isLost {
			const remedy = "where that file is, run `kubectl config view --raw --flatten`, and import the result"
			return none, refuseImport(remedy, "its %s names a file that cannot be read here", field)
		}
	}
	proxy := source.Cluster.ProxyURL
	if i.Remote {
		proxy = ""
	}
	return kubeconfig.Addition{
		Name:      cmp.Or(i.Name, i.defaultName(source)),
		Namespace: source.Context.Namespace,
		Cluster: &clientcmdapi.Cluster{
			Server: server.String(), CertificateAuthorityData: o.ca, TLSServerName: source.Cluster.TLSServerName,
			ProxyURL: proxy, DisableCompression: source.Cluster.DisableCompression,
			Extensions: forPlugins(source.Cluster.Extensions),
		},
		User: embedded(user, o),
	}, nil
}

// forPlugins keeps the one extension that kubectl itself reads, and gives to a credential plugin.
func forPlugins(extensions map[string]runtime.Object) map[string]runtime.Object {
	const forExec = "client.authentication.k8s.io/exec"
	kept := maps.Clone(extensions)
	maps.DeleteFunc(kept, func(name string, _ runtime.Object) bool { return name != forExec })
	return kept
}

func embedded(user *clientcmdapi.AuthInfo, o offer) *clientcmdapi.AuthInfo {
	user = user.DeepCopy()
	user.ClientCertificate = ""
	user.ClientCertificateData = o.certificate
	user.ClientKey = ""
	user.ClientKeyData = o.key
	user.TokenFile = ""
	user.Token = o.token
	return user
}

// commonNames are what installers call every cluster.
var commonNames = []string{"", "default", "kubernetes", "local", "cluster", "cluster.local", "microk8s-cluster"}

func (i Import) defaultName(source *kubeconfig.Target) string {
	name := source.Context.Cluster
	// kubectl would print the name as it is, and nobody could type it.
	isUnfit := func(char rune) bool { return !unicode.IsPrint(char) }
	if !slices.Contains(commonNames, strings.TrimSpace(name)) && !strings.ContainsFunc(name, isUnfit) {
		return name
	}
	server, _ := source.Server() // entriesOf has read it
	return cmp.Or(i.Origin, server.Hostname())
}
