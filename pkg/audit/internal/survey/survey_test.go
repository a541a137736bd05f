package survey

import (
	"math"
	"testing"
)

func TestChecksAtOnceFitTheDescriptorLimit(t *testing.T) {
	for limit, want := range map[int][2]int{
		8: {1, 0}, 66: {1, 0}, 256: {64, 32}, 1024: {256, 160}, math.MaxInt32: {256, 256},
	} {
		checks, samples := parallelism(limit)
		if [2]int{checks, samples} != want {
			t.Errorf("a limit of %d gives %d and %d, want %d", limit, checks, samples, want)
		}
	}
}
