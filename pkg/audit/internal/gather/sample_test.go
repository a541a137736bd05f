package gather

import (
	"testing"
	"time"
)

func TestSilenceCountsOnlyBesideQuickAnswers(t *testing.T) {
	const timeout = 5 * time.Second
	answered := func(took time.Duration) timed { return timed{took: took} }
	silent := func(took time.Duration) timed { return timed{took: took, timedOut: true} }
	for name, test := range map[string]struct {
		samples []timed
		kept    int
	}{
		"one server is down":      {[]timed{answered(30 * time.Millisecond), silent(timeout)}, 2},
		"the machine is loaded":   {[]timed{answered(time.Second), silent(4 * time.Second)}, 1},
		"the last had no time":    {[]timed{answered(time.Millisecond), silent(time.Second)}, 1},
		"nothing to compare with": {[]timed{silent(timeout), silent(timeout)}, 0},
	} {
		kept := len(withoutSlow(test.samples, timeout))
		if kept != test.kept {
			t.Errorf("%s: %d are kept, want %d", name, kept, test.kept)
		}
	}
}
