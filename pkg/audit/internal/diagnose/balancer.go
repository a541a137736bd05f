package diagnose

import (
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/pkg/audit/internal/evidence"
	"github.com/kubectl-belay/belay/pkg/audit/internal/model"
)

// liveFault weighs all the attempts, since behind a load balancer each may have met another server.
// The warning is about connections that were lost, though the context's own got through.
func liveFault(e *evidence.Context) (fault, warning *Finding) {
	greetings := tallyOf(e, e.Live.Greetings)
	logins := tallyOf(e, e.Live.Logins)
	own := attemptFault(e)
	switch {
	case greetings.differ():
		return serversDiffer(e, greetings), nil
	case logins.differ():
		return serversDiffer(e, logins), nil
	case own == nil || !own.lost:
		return own, cmp.Or(lostConnections(e, greetings), lostConnections(e, logins))
	case len(greetings.faults) > 0:
		// Every server that answered has this fault, so a server that is down is the lesser one.
		return greetings.faults[0], nil
	}
	lost := lostConnections(e, greetings)
	if lost != nil {
		lost.Severity = model.SeverityError
	}
	return cmp.Or(lost, own), nil
}

// tally sorts the attempts of one kind by how they went.
type tally struct {
	total, passed int
	// faults are a server's answers, and lost are attempts that got none.
	faults, lost []*Finding
}

func tallyOf(e *evidence.Context, attempts []evidence.Attempt) tally {
	t := tally{total: len(attempts)}
	for _, attempt := range attempts {
		one := *e
		one.Live.Attempt = attempt
		one.Live.Handshake.Clock = e.Clock
		fault := attemptFault(&one)
		switch {
		case fault == nil:
			t.passed++
		case fault.lost:
			t.lost = append(t.lost, fault)
		default:
			served := attempt.Presented()
			if len(served) > 0 {
				fault.servedBy = served[0]
			}
			t.faults = append(t.faults, fault)
		}
	}
	return t
}

func (t tally) differ() bool {
	isAnother := func(f *Finding) bool { return f.Code != t.faults[0].Code }
	return len(t.faults) > 0 && (t.passed > 0 || slices.ContainsFunc(t.faults, isAnother))
}

func serversDiffer(e *evidence.Context, t tally) *Finding {
	slices.SortStableFunc(t.faults, func(a, b *Finding) int { return cmp.Compare(a.Code, b.Code) })
	first := t.faults[0]
	format := "Several servers answer at %s, as behind a load balancer, and they differ: %d of %d connections passed."
	if countServers(e) < 2 {
		format = "Connections to %s get different results, and %d of %d passed. The servers behind a load balancer " +
			"differ, or one server's authentication fails at times."
	}
	message := fmt.Sprintf(format, e.Target.Address(), t.passed, t.total)
	hint := "take the server that fails out of the load balancer, or mend it: " + first.Hint
	switch {
	case first.IsAboutTrust():
		hint = "take the server that differs out of the load balancer; " +
			"if a rotation of the CA is half done, finish it, or take both CAs: " + FetchCA(e)
	case first.IsAboutCredential():
		hint = "give every API server the same client CAs and token keys, and restart the one that lacks them; " +
			"in a rotation that is half done, finish it"
	}
	finding := newError(model.ServersDiffer, atServer(e), message, hint)
	finding.onSome = first.Code
	for _, fault := range slices.CompactFunc(t.faults, func(a, b *Finding) bool { return a.Code == b.Code }) {
		finding.show(string(fault.Code), fault.Message)
		if fault.servedBy != nil && countServers(e) > 1 {
			finding.show("on", identifyServer(fault.servedBy))
		}
	}
	return finding
}

// lostConnections gives a warning, or nil unless some connections were lost and others passed.
func lostConnections(e *evidence.Context, t tally) *Finding {
	if t.passed == 0 || len(t.lost) == 0 {
		return nil
	}
	const format = "%d of %d connections to %s got no answer from an API server, and others did. A load balancer " +
		"sends some to a server that is down, or the network or an overloaded server drops them."
	message := fmt.Sprintf(format, len(t.lost), t.total, e.Target.Address())
	return newWarning(model.ServersDiffer, atServer(e), message, checkBackends).showResult(*t.lost[0]).asLost()
}

// countServers goes by their certificates, so servers that share one count once.
func countServers(e *evidence.Context) int {
	leaves := map[[sha256.Size]byte]bool{}
	for _, attempt := range slices.Concat(e.Live.Greetings, e.Live.Logins) {
		if len(attempt.Presented()) > 0 {
			leaves[sha256.Sum256(attempt.Presented()[0].Raw)] = true
		}
	}
	return len(leaves)
}

// identifyServer gives the names by which a person can find the machine. All API servers share the others.
func identifyServer(leaf *x509.Certificate) string {
	names := slices.DeleteFunc(namesIn(leaf), func(name string) bool {
		return name == "kubernetes" || strings.HasPrefix(name, "kubernetes.default") || name == "localhost"
	})
	return fmt.Sprintf("the server whose certificate of %s names %s", date(leaf.NotBefore), quoteFew(names))
}

func namesIn(leaf *x509.Certificate) []string {
	names := slices.Clone(leaf.DNSNames)
	for _, address := range leaf.IPAddresses {
		names = append(names, address.String())
	}
	return names
}
