package auth

import (
	"fmt"
	"slices"
	"strings"
)

// Rejection says what was tried, and what the host would have taken.
type Rejection struct {
	// NeedsSSH is set where ssh itself has a way to log in that this package lacks.
	NeedsSSH bool
	user     string
	notes    []string
	gaps     []error
}

// Unwrap gives what ssh would need for the keys that were passed over.
func (r *Rejection) Unwrap() []error { return r.gaps }

func (r *Rejection) Error() string {
	return fmt.Sprintf("the login as %s was rejected (%s)", r.user, strings.Join(r.notes, "; "))
}

func (l *Login) rejection() *Rejection {
	takesKey := slices.Contains(l.offered, methodKey)
	takesAnswers := slices.Contains(l.offered, methodPassword) || slices.Contains(l.offered, methodInteractive)

	var notes []string
	if l.keys.gathered {
		notes = append(notes, l.keys.String())
	}
	switch {
	case l.abandoned != nil && l.options.CanPrompt:
		notes = append(notes, "the prompt got no answer")
	case len(l.asked) > 0:
		notes = append(notes, "also tried: "+strings.Join(slices.Compact(slices.Clone(l.asked)), ", "))
	case l.waited && l.heard && l.abandoned == nil:
		notes = append(notes, "also tried: "+methodInteractive)
	case takesAnswers && !l.options.CanPrompt:
		notes = append(notes, "it takes a password or a code, but there is nobody to ask")
	}
	if l.wantsKerberos() {
		notes = append(notes, "it takes Kerberos, which needs ssh")
	}
	if len(notes) == 0 {
		notes = append(notes, "it takes only: "+strings.Join(l.offered, ", "))
	}
	return &Rejection{
		NeedsSSH: l.keys.needsSSH() || !takesKey && !takesAnswers || l.hidesRSAHashes(),
		user:     l.settings.Get("user"),
		notes:    notes,
		gaps:     l.keys.gaps,
	}
}

func (l *Login) handOver() *Rejection {
	rejection := l.rejection()
	rejection.NeedsSSH = true
	return rejection
}
