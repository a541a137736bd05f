package pods

import (
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"
)

func TestProbeReportsARefusalThatComesInTime(t *testing.T) {
	for _, test := range []struct {
		after        time.Duration
		answer, want error
	}{{probeTime / 2, ErrRefused, ErrRefused}, {probeTime * 2, ErrRefused, nil}, {probeTime / 2, io.EOF, nil}} {
		synctest.Test(t, func(t *testing.T) {
			conn, pod := io.Pipe()
			defer conn.Close()
			time.AfterFunc(test.after, func() { pod.CloseWithError(test.answer) })
			if err := awaitRefusal(t.Context(), conn); !errors.Is(err, test.want) {
				t.Errorf("%v after %s gave %v", test.answer, test.after, err)
			}
		})
	}
}
