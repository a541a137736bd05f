// Package kubeflags gives the plugins kubectl's own flags, and the files and context that they select.
package kubeflags

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubectl-belay/belay/plugins/internal/cli"
)

const fileUsage = "A kubeconfig `FILE` in place of yours"

// Flags are cli-runtime's. Its loader is not used: it can move a legacy file, fall back to
// in-cluster credentials, and quote keys in an error.
type Flags struct {
	*genericclioptions.ConfigFlags
	set *pflag.FlagSet
	// commands hold copies of the flags, so that each has its own help. The values are shared.
	commands []*pflag.FlagSet
	kuberc   string
}

// New gives flags that several commands can share.
func New() *Flags {
	f := &Flags{ConfigFlags: genericclioptions.NewConfigFlags(false)}
	f.set = pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	f.AddFlags(f.set)
	cli.Group(f.set, "The most used of kubectl's global flags")
	return f
}

// AddTo adds the flags to a command's. The help lists only the common ones.
func (f *Flags) AddTo(flags *pflag.FlagSet) {
	f.set.VisitAll(func(flag *pflag.Flag) {
		own := *flag
		own.Hidden = true
		flags.AddFlag(&own)
	})
	f.commands = append(f.commands, flags)
	Show(flags, "context", "The kubeconfig context `NAME`")
	Show(flags, "kubeconfig", fileUsage)
}

// AddFileTo adds --kubeconfig alone, for a command that selects no context.
func (f *Flags) AddFileTo(flags *pflag.FlagSet) {
	flags.Var(f.set.Lookup("kubeconfig").Value, "kubeconfig", fileUsage)
}

// Show lists one of kubectl's flags in a command's help.
func Show(flags *pflag.FlagSet, name, usage string) {
	flag := flags.Lookup(name)
	flag.Usage, flag.Hidden = usage, false
}

// TakesValue says whether a long flag of kubectl's is followed by a value.
func (f *Flags) TakesValue(name string) bool {
	flag := f.set.Lookup(name)
	return flag != nil && flag.NoOptDefVal == ""
}

// Given is a flag as the user gave it.
type Given struct {
	Name, Value string
}

// Given lists the flags that were set, with one entry for each value of a repeated one.
func (f *Flags) Given() []Given {
	var given []Given
	f.set.VisitAll(func(flag *pflag.Flag) {
		if !slices.ContainsFunc(f.commands, func(flags *pflag.FlagSet) bool { return flags.Changed(flag.Name) }) {
			return
		}
		values := []string{flag.Value.String()}
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			values = list.GetSlice()
		}
		for _, value := range values {
			given = append(given, Given{flag.Name, value})
		}
	})
	return given
}

// Overrides gives what the flags change in a kubeconfig.
func (f *Flags) Overrides() clientcmd.ConfigOverrides {
	extra := map[string][]string{}
	for _, pair := range *f.ImpersonateUserExtra {
		if key, value, found := strings.Cut(pair, "="); found {
			extra[key] = append(extra[key], value)
		}
	}
	return clientcmd.ConfigOverrides{
		CurrentContext: *f.Context,
		Timeout:        *f.Timeout,
		Context: clientcmdapi.Context{
			Cluster: *f.ClusterName, AuthInfo: *f.AuthInfoName, Namespace: *f.Namespace,
		},
		ClusterInfo: clientcmdapi.Cluster{
			Server: *f.APIServer, TLSServerName: *f.TLSServerName, ProxyURL: *f.ProxyURL,
			CertificateAuthority: *f.CAFile, InsecureSkipTLSVerify: *f.Insecure,
			DisableCompression: *f.DisableCompression,
		},
		AuthInfo: clientcmdapi.AuthInfo{
			ClientCertificate: *f.CertFile, ClientKey: *f.KeyFile, Token: *f.BearerToken,
			Impersonate: *f.Impersonate, ImpersonateUID: *f.ImpersonateUID,
			ImpersonateGroups: *f.ImpersonateGroup, ImpersonateUserExtra: extra,
		},
	}
}
