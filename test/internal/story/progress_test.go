//go:build unix

package story

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubectl-belay/belay/test/internal/expect"
)

func TestEachStepShowsItsTime(t *testing.T) {
	for _, c := range []struct {
		live bool
		err  error
		want string
	}{
		{false, nil, "Booting... 2 s\n"},
		{true, nil, "Booting... \rBooting... 1 s\rBooting... 2 s\rBooting... 2 s\n"},
		{false, errors.New("no"), "Booting... stopped after 2 s\n"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var out strings.Builder
			err := Progress{Out: &out, Live: c.live}.Step("Booting", func() error {
				time.Sleep(2200 * time.Millisecond)
				return c.err
			})
			expect.Equal(t, errors.Is(err, c.err), true)
			expect.Equal(t, out.String(), c.want)
		})
	}
}
