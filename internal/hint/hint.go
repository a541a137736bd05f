// Package hint attaches what to do about an error to the error itself.
package hint

import (
	"errors"
	"fmt"
)

// Error is an error with what to do about it.
type Error struct {
	Err  error
	Hint string
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Wrap adds a hint to an error.
func Wrap(err error, format string, args ...any) error {
	return &Error{Err: err, Hint: fmt.Sprintf(format, args...)}
}

// Of gives the outermost hint, or "" for an error without one.
func Of(err error) string {
	hinted, found := errors.AsType[*Error](err)
	if !found {
		return ""
	}
	return hinted.Hint
}
