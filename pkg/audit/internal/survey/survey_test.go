package survey

import (
	"math"
	"testing"
)

func TestChecksAtOnceFitTheDescriptorLimit(t *testing.T) {
	for limit, want := range map[int]int{8: 1, 66: 1, 256: 96, 1024: 256, math.MaxInt32: 256} {
		got := parallelism(limit)
		if got != want {
			t.Errorf("a limit of %d gives %d, want %d", limit, got, want)
		}
	}
}
