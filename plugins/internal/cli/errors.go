package cli

import (
	"fmt"

	"github.com/kubectl-belay/belay/internal/hint"
)

// Status is an exit status. As an error, it ends the plugin without a word: the command has
// already said what there is to say.
type Status int

func (s Status) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// Hint adds what to do about an error. Of several hints, the outermost is shown.
func Hint(err error, format string, args ...any) error { return hint.Wrap(err, format, args...) }

// HintOf gives "" for an error without a hint.
func HintOf(err error) string { return hint.Of(err) }

type usageError struct{ error }

func (u usageError) Unwrap() error { return u.error }

// Usage marks an error as a mistake in the command line.
func Usage(err error) error { return usageError{err} }

type statusError struct {
	error
	status Status
}

func (s statusError) Unwrap() error { return s.error }

// WithStatus gives an error an exit status other than its command's usual one.
func WithStatus(err error, status Status) error { return statusError{err, status} }
