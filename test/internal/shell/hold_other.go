//go:build unix && !linux

package shell

import (
	"context"
	"errors"
)

// Hold needs Linux's pipes, as the lab needs Linux.
func (Shell) Hold(context.Context, string, ...string) (p *Process, release func(), err error) {
	return nil, nil, errors.ErrUnsupported
}
