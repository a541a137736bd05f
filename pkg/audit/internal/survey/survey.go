// Package survey takes each context through gather and then diagnose, many at a time.
package survey

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/kubectl-belay/belay/pkg/audit/internal/diagnose"
	"github.com/kubectl-belay/belay/pkg/audit/internal/discover"
	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/gather"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

const (
	// maxParallel lets hundreds of silent servers share one timeout.
	maxParallel = 256
	// maxSamples are the connections beside those, which look for further servers behind each address.
	maxSamples = 256
	// A connection may ask for two kinds of address, and then dial both.
	descriptorsPerConnection = 2
	// spareDescriptors are for inherited files, the bastions, the plugins and the resolver's files.
	spareDescriptors = 64
)

// Surveyor lasts for one command, and is safe for concurrent use.
type Surveyor struct {
	*gather.Gatherer
	Options      model.Options
	checksAtOnce int
}

// New fills in the options' defaults.
func New(options model.Options) *Surveyor {
	options.Timeout = cmp.Or(options.Timeout, model.DefaultTimeout)
	checks, samples := parallelism(descriptorLimit())
	return &Surveyor{Gatherer: gather.New(options, samples), Options: options, checksAtOnce: checks}
}

// Result is a source, with a verdict for each of its selected contexts.
type Result struct {
	Source   *evidence.Source
	Verdicts []*diagnose.Verdict
}

// All gives a result for each source. It fails if ctx ends, with ErrNoDescriptors, or with a
// *kubeconfig.MissingError if the overrides name an entry that no source has.
func (s *Surveyor) All(ctx context.Context, sources []discover.Source) ([]Result, error) {
	results := make([]Result, len(sources))
	total := 0
	anyInvalid := false
	for i, source := range sources {
		described := discover.Describe(source, s.Options)
		results[i] = Result{described, make([]*diagnose.Verdict, len(described.Selected))}
		total += len(described.Selected)
		anyInvalid = anyInvalid || source.Invalid != nil
	}
	// A file that does not load may be the one that has the context.
	only := s.Options.Overrides.CurrentContext
	if only != "" && total == 0 && !anyInvalid {
		return nil, &kubeconfig.MissingError{Kind: kubeconfig.KindContext, Name: only}
	}
	err := s.checkAll(ctx, results, total)
	if ctx.Err() != nil && !errors.Is(err, model.ErrNoDescriptors) {
		err = context.Cause(ctx)
	}
	if err != nil {
		return nil, err
	}
	for _, result := range results {
		var contexts []*evidence.Context
		for _, verdict := range result.Verdicts {
			contexts = append(contexts, verdict.Evidence)
		}
		result.Source.Modes = gather.Modes(result.Source, contexts)
		result.Source.Emptied = gather.Emptied(result.Source)
	}
	return results, nil
}

// One checks one context of a source.
func (s *Surveyor) One(ctx context.Context, source discover.Source, name string) (*diagnose.Verdict, error) {
	verdict, err := s.check(ctx, discover.Describe(source, s.Options), name)
	if err != nil {
		return nil, err
	}
	return verdict, context.Cause(ctx)
}

func (s *Surveyor) check(ctx context.Context, source *evidence.Source, name string) (*diagnose.Verdict, error) {
	reading, err := s.Read(source, name)
	if err != nil {
		return nil, err
	}
	if !s.Options.Offline && diagnose.WouldConnect(reading.Evidence) {
		err = reading.Ask(ctx)
	}
	return diagnose.Context(reading.Evidence), err
}

func (s *Surveyor) checkAll(ctx context.Context, results []Result, total int) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(s.checksAtOnce)
	finishOne := s.newProgress(total)
	for _, result := range results {
		for i, name := range result.Source.Selected {
			group.Go(func() error {
				defer finishOne()
				err := running.Err()
				if err == nil {
					result.Verdicts[i], err = s.check(running, result.Source, name)
				}
				return err
			})
		}
	}
	return group.Wait()
}

func (s *Surveyor) newProgress(total int) (finishOne func()) {
	var counting sync.Mutex
	done := 0
	return func() {
		counting.Lock()
		defer counting.Unlock()
		done++
		if s.Options.Progress != nil {
			s.Options.Progress(done, total)
		}
	}
}

// parallelism prevents a shortage of descriptors, since not every one can be recognised: a
// resolver that cannot open /etc/hosts just says that there is no such host.
func parallelism(descriptors int) (checks, samples int) {
	affordable := max(1, (descriptors-spareDescriptors)/descriptorsPerConnection)
	samples = min(affordable/3, maxSamples)
	return min(affordable-samples, maxParallel), samples
}
