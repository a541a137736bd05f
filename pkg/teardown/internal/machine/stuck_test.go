package machine

import "testing"

func TestOnlyAThreadThatShouldEndIsStuck(t *testing.T) {
	const busy = "Name:\tdd\nVmSize:\t4 kB\nSigPnd:\t0000000000000000\nShdPnd:\t0000000000004"
	for status, want := range map[string]bool{busy + "000\n": false, busy + "100\n": true, "Name:\tdd\nSigPnd:\t0000000000000000\n": true} {
		if isEnding(status) != want {
			t.Errorf("%q: want %t", status, want)
		}
	}
}
