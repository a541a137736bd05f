package await

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestLongWaitIsNamedAtLeastEvery30SecondsAndInItsError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeoutCause(t.Context(), 10*time.Minute, errors.New("timed out"))
		defer cancel()
		times := []time.Time{time.Now()}
		report := func(words string, routine bool) {
			if words == "a pod" && !routine {
				times = append(times, time.Now())
			}
		}
		err := Until(ctx, report, func(context.Context) (string, error) { return "a pod", nil })
		if err == nil || err.Error() != "timed out while waiting for a pod" {
			t.Errorf("it ends with %v", err)
		}
		times = append(times, time.Now())
		for i := 1; i < len(times); i++ {
			if gap := times[i].Sub(times[i-1]); gap > 30*time.Second {
				t.Errorf("it was silent for %s", gap)
			}
		}
		if len(times) > 30 {
			t.Errorf("it reported %d times", len(times))
		}
	})
}
