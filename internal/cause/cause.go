// Package cause looks behind the layers of an error.
package cause

import (
	"errors"
	"io"
	"net"
)

// Root gives the innermost error, such as "connection refused" for a failed request.
func Root(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// IsHangUp says whether a connection that was made has ended, in good order or not.
func IsHangUp(err error) bool {
	_, broken := errors.AsType[*net.OpError](err)
	return broken || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.ErrClosedPipe)
}
