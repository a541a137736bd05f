package gather

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
	"github.com/kubectl-belay/belay/pkg/internal/probe"
)

// One connection meets only one of the servers behind a load balancer, so the audit makes several.
const (
	// The rows run beside each other and beside a context's own connections, so they add little to its time.
	rowsOfSamples = 3
	samplesInARow = 3
	furtherLogins = 4
)

// endpoint is all that decides how a greeting goes.
type endpoint struct {
	url, serverName, proxy, route string
	ca                            [sha256.Size]byte
	insecure                      bool
}

// sampler greets each endpoint several times, once for all the contexts that have it.
type sampler struct {
	timeout time.Duration
	// slots has room for each row that may run at once.
	slots chan struct{}

	mutex sync.Mutex
	taken map[endpoint]func() []evidence.Attempt
}

func newSampler(atOnce int, timeout time.Duration) *sampler {
	taken := map[endpoint]func() []evidence.Attempt{}
	return &sampler{timeout: timeout, slots: make(chan struct{}, atOnce), taken: taken}
}

// start gives a function that waits for the samples. They end within the timeout.
func (s *sampler) start(ctx context.Context, server probe.Server, route string) (await func() []evidence.Attempt) {
	config := server.Config
	key := endpoint{
		url: server.URL.String(), serverName: config.ServerName, route: route,
		ca: sha256.Sum256(config.CAData), insecure: config.Insecure,
	}
	if server.Proxy() != nil {
		key.proxy = server.Proxy().String()
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.taken[key] == nil {
		server.Config = rest.AnonymousClientConfig(config)
		s.taken[key] = sync.OnceValue(func() []evidence.Attempt { return s.sample(ctx, server) })
		go s.taken[key]()
	}
	return s.taken[key]
}

// timed is a sample, and how long it took.
type timed struct {
	evidence.Attempt
	took     time.Duration
	timedOut bool
}

func (s *sampler) sample(ctx context.Context, server probe.Server) []evidence.Attempt {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	rows := make([][]timed, min(rowsOfSamples, cap(s.slots)))
	var running sync.WaitGroup
	for i := range rows {
		running.Go(func() { rows[i] = s.sampleInARow(ctx, server) })
	}
	running.Wait()
	return shareChains(withoutSlow(slices.Concat(rows...), s.timeout))
}

func (s *sampler) sampleInARow(ctx context.Context, server probe.Server) []timed {
	// Silent servers may hold every slot until the timeout, and a context that has answered must not wait for that.
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-time.After(s.timeout / 10):
		return nil
	}
	var row []timed
	for i := 0; i < samplesInARow && ctx.Err() == nil; i++ {
		started := time.Now()
		attempt := greet(ctx, server)
		row = append(row, timed{attempt, time.Since(started), ctx.Err() != nil})
	}
	return row
}

// withoutSlow keeps a sample that timed out only where others were answered far sooner. Otherwise
// its server or this machine may merely be slow.
func withoutSlow(samples []timed, timeout time.Duration) []evidence.Attempt {
	var slowest time.Duration
	for _, sample := range samples {
		if !sample.timedOut {
			slowest = max(slowest, sample.took)
		}
	}
	var kept []evidence.Attempt
	for _, sample := range samples {
		isSilent := slowest > 0 && sample.took >= max(timeout/2, 10*slowest)
		if !sample.timedOut || isSilent {
			kept = append(kept, sample.Attempt)
		}
	}
	return kept
}

// shareChains keeps one copy of each server's chain, since the samples last as long as the command.
func shareChains(samples []evidence.Attempt) []evidence.Attempt {
	for i, sample := range samples {
		first := slices.IndexFunc(samples, func(other evidence.Attempt) bool {
			return slices.EqualFunc(other.Reply.Verified, sample.Reply.Verified, (*x509.Certificate).Equal)
		})
		samples[i].Reply.Verified = samples[first].Reply.Verified
	}
	return samples
}

// aboutServer drops the faults of this process and of its bastion, and the answers that only ask for a pause.
func aboutServer(attempts []evidence.Attempt) []evidence.Attempt {
	return slices.DeleteFunc(attempts, func(attempt evidence.Attempt) bool {
		_, isBastion := errors.AsType[*model.BastionError](attempt.Err)
		return isBastion || model.IsOutOfDescriptors(attempt.Err) || attempt.Reply.Code == http.StatusTooManyRequests
	})
}

// logInToEach logs in again where the first login failed, or the greetings show several servers.
func (r *Reading) logInToEach(ctx context.Context, first evidence.Attempt) []evidence.Attempt {
	logins := []evidence.Attempt{first}
	// A wrong password that is sent again may lock its account.
	if r.Evidence.Credential.HasPassword || first.IsAccepted() && !showsSeveralServers(r.Evidence.Live.Greetings) {
		return logins
	}
	for range furtherLogins {
		attempt := r.logIn(ctx)
		if ctx.Err() != nil {
			break
		}
		logins = append(logins, attempt)
	}
	return logins
}

func showsSeveralServers(greetings []evidence.Attempt) bool {
	return slices.ContainsFunc(greetings, func(other evidence.Attempt) bool {
		return !bytes.Equal(leafOf(other), leafOf(greetings[0]))
	})
}

func leafOf(attempt evidence.Attempt) []byte {
	if len(attempt.Reply.Presented) == 0 {
		return nil
	}
	return attempt.Reply.Presented[0].Raw
}

// furthest gives the first login that was accepted, or else the first that a server judged, or else the first.
func furthest(logins []evidence.Attempt) evidence.Attempt {
	wasJudged := func(a evidence.Attempt) bool {
		return a.Outcome == evidence.Alerted || a.Outcome == evidence.Replied && !a.Reply.LacksBackend()
	}
	i := slices.IndexFunc(logins, evidence.Attempt.IsAccepted)
	if i < 0 {
		i = slices.IndexFunc(logins, wasJudged)
	}
	return logins[max(i, 0)]
}
