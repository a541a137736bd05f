package span

import (
	"testing"
	"time"
)

func TestDaysAreReadBesideGosUnits(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"30d": 30 * day, "12h": 12 * time.Hour, "1d12h": 36 * time.Hour, "90m": 90 * time.Minute,
		"": 0, "0": 0, "0d": 0, "30": 0, "d": 0, "-1d": 0, "2d-1h": 0, "1.5d": 0, "1w": 0, "30 d": 0, "30days": 0,
		"99999999d": 0, "65535d2000000h": 0,
	} {
		got, err := Parse(text)
		if got != want || (err == nil) != (want > 0) {
			t.Errorf("%q gives %s, %v; want %s", text, got, err, want)
		}
		again, _ := Parse(Format(got))
		if again != got {
			t.Errorf("%s is written as %q, which gives %s", got, Format(got), again)
		}
	}
}
