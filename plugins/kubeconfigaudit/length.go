package kubeconfigaudit

import (
	"time"

	"github.com/kubectl-belay/belay/internal/span"
)

// length is a flag's length of time, which may be in days. It is zero where the flag was not given.
type length time.Duration

func (l *length) String() string {
	if *l == 0 {
		return ""
	}
	return span.Format(time.Duration(*l))
}

func (l *length) Type() string { return "DURATION" }

func (l *length) Set(text string) error {
	parsed, err := span.Parse(text)
	*l = length(parsed)
	return err
}
