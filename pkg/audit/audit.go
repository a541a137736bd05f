// Package audit checks each context of a kubeconfig against its live server, and names the root
// cause of whatever would stop kubectl.
//
// It compares keys, not names. It asks without credentials first, and sends none to a server
// that failed verification. It runs no credential plugin, and writes nothing.
package audit

import (
	"cmp"
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

const (
	// DefaultTimeout is the time that one context's server gets.
	DefaultTimeout = 5 * time.Second
	// maxParallel lets hundreds of silent servers share one timeout.
	maxParallel = 256
)

// Options adjust an audit. The zero value checks every context directly.
type Options struct {
	// Overrides apply to every context. With a CurrentContext, only that one is checked.
	Overrides clientcmd.ConfigOverrides
	Timeout   time.Duration
	// Route gives the way to a context's server. It is called concurrently, and the time that
	// it takes, which may include a prompt, does not count against Timeout.
	Route func(context.Context, *kubeconfig.Target) (Route, error)
	// Progress is called, one call at a time, as contexts finish.
	Progress func(done, total int)
}

// Route is the way to a server. The zero value is the direct one.
type Route struct {
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Name completes "through ...".
	Name string
}

// BastionError is how Options.Route and Route.Dial blame the bastion, and not the server behind it.
type BastionError struct {
	Err  error
	Hint string
}

func (e *BastionError) Error() string { return e.Err.Error() }
func (e *BastionError) Unwrap() error { return e.Err }

// Run checks the contexts, all at once. It fails only if ctx ends, or with a
// *kubeconfig.MissingError if the overrides name an entry that does not exist.
func Run(ctx context.Context, config *kubeconfig.Config, options Options) (Report, error) {
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	report := Report{Contexts: []Context{}, Findings: []Finding{}}
	names := config.Contexts()
	if only := options.Overrides.CurrentContext; only == "" {
		report.Findings = append(report.Findings, checkFiles(config)...)
	} else if slices.Contains(names, only) {
		names = []string{only}
	} else {
		return Report{}, &kubeconfig.MissingError{Kind: kubeconfig.KindContext, Name: only}
	}

	checks := make([]*check, len(names))
	var group errgroup.Group
	group.SetLimit(maxParallel)
	var counting sync.Mutex
	done := 0
	for i, name := range names {
		checks[i] = &check{config: config, options: options, result: Context{Name: name}}
		group.Go(func() error {
			err := checks[i].run(ctx)
			counting.Lock()
			defer counting.Unlock()
			if done++; options.Progress != nil {
				options.Progress(done, len(names))
			}
			return err
		})
	}
	if err := cmp.Or(group.Wait(), context.Cause(ctx)); err != nil {
		return Report{}, err
	}
	for _, c := range checks {
		report.Contexts = append(report.Contexts, c.result)
		report.Findings = append(report.Findings, c.findings...)
	}
	return report, nil
}

// checkFiles finds what belongs to no one context.
func checkFiles(config *kubeconfig.Config) []Finding {
	current, names := config.CurrentContext(), config.Contexts()
	switch {
	case len(names) == 0:
		var at kubeconfig.Position
		if files := config.Files(); len(files) > 0 {
			at.File = files[0]
		}
		return []Finding{*newFinding(FileInvalid, at, "The kubeconfig has no contexts: it is empty, or was cut short.").
			hint("fetch it again from where it came from")}
	case current != "" && !slices.Contains(names, current):
		return []Finding{*newFinding(DanglingReference, config.LocateCurrentContext(), "current-context is %q, and no file defines that context.", current).
			hint("kubectl config use-context NAME")}
	}
	return nil
}
