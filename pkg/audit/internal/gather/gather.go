// Package gather reads files, asks servers and runs credential plugins. It records what happens
// as evidence, and judges none of it.
package gather

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os/exec"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/internal/credplugin"
	"github.com/kubectl-belay/belay/pkg/internal/namedfile"
	"github.com/kubectl-belay/belay/pkg/internal/probe"
	"github.com/kubectl-belay/belay/pkg/internal/tlsfault"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// Gatherer is safe for concurrent use. It lasts for one command, in which it runs each plugin once,
// and samples each address once.
type Gatherer struct {
	options model.Options
	plugins *credplugin.Runner
	samples *sampler
}

// New needs options with a Timeout. samplesAtOnce bounds the connections beside each context's own.
func New(options model.Options, samplesAtOnce int) *Gatherer {
	g := &Gatherer{options: options, samples: newSampler(samplesAtOnce, options.Timeout)}
	if options.Plugins != nil {
		g.plugins = credplugin.NewRunner(*options.Plugins, options.Timeout)
	}
	return g
}

// Reading is a context as far as its files tell. Ask adds its server's answers to the Evidence.
type Reading struct {
	Evidence *evidence.Context
	gatherer *Gatherer
	server   probe.Server
}

// Read opens no connection and runs no program. It fails with ErrNoDescriptors, or with a
// *kubeconfig.MissingError for an entry that a flag names.
func (g *Gatherer) Read(source *evidence.Source, name string) (*Reading, error) {
	e := &evidence.Context{Source: source, Name: name, Clock: tlsfault.Clock{Now: time.Now()}}
	reading := &Reading{Evidence: e, gatherer: g}
	if name == "" {
		return reading, nil
	}
	flags := source.Flags
	flags.CurrentContext = name
	target, err := source.Config.Select(flags)
	missing, isMissing := errors.AsType[*kubeconfig.MissingError](err)
	if isMissing && missing.Kind == kubeconfig.KindCluster && flags.Context.Cluster == "" {
		return reading, nil
	}
	if err != nil {
		return nil, err
	}
	e.Target = target
	e.URL, _ = target.Server() // diagnose asks again for the reason
	e.Files, err = readNamedFiles(target)
	if err != nil {
		return nil, err
	}
	e.ConfigErr = reading.configure()
	if model.IsOutOfDescriptors(e.ConfigErr) {
		return nil, model.ErrNoDescriptors
	}
	return reading, nil
}

// configure sets up the client as kubectl would.
func (r *Reading) configure() error {
	e := r.Evidence
	config, err := e.Target.RESTConfig()
	if err != nil {
		return err
	}
	err = rest.LoadTLSFiles(config)
	if err != nil {
		return err
	}
	e.CA = config.CAData
	e.Insecure = config.Insecure
	e.Credential = credentialOf(config)

	// client-go must neither run a plugin nor read a file again.
	config.ExecProvider = nil
	config.AuthProvider = nil
	config.AuthConfigPersister = nil
	config.BearerTokenFile = ""
	r.server = probe.Server{URL: e.URL, Config: config}
	return nil
}

func credentialOf(config *rest.Config) evidence.Credential {
	// client-go prefers the file to the field, and trims only what it reads from the file.
	tokenInFile := bytes.TrimSpace(namedfile.Content(nil, config.BearerTokenFile))
	credential := evidence.Credential{
		CertPEM:      config.CertData,
		KeyPEM:       config.KeyData,
		Certificate:  certificateOf(config.CertData, config.KeyData),
		Token:        cmp.Or(string(tokenInFile), config.BearerToken),
		HasPassword:  config.Username != "",
		Impersonates: config.Impersonate.UserName != "",
		Provider:     config.AuthProvider,
		Exec:         config.ExecProvider,
	}
	credential.UsesExec = credential.Exec != nil && credential.IsEmpty()
	if credential.UsesExec {
		_, err := exec.LookPath(credential.Exec.Command)
		credential.ExecInstalled = err == nil
	}
	return credential
}

// certificateOf gives nil unless the two make a pair.
func certificateOf(certPEM, keyPEM []byte) *x509.Certificate {
	chain := certs.Parse(certPEM)
	_, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil || len(chain) == 0 {
		return nil
	}
	return chain[0]
}
