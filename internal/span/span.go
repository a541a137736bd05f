// Package span reads and writes a length of time as Go does, with days besides: 30d, 12h or 1d12h.
package span

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

var errForm = errors.New("use a length of time above zero, such as 30d or 12h")

// Parse takes up to 65,535 whole days, and nothing that is zero or less.
func Parse(text string) (time.Duration, error) {
	digits, rest, hasDays := strings.Cut(text, "d")
	if !hasDays {
		digits = "0"
		rest = text
	}
	days, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return 0, errForm
	}
	var hours time.Duration
	if rest != "" {
		hours, err = time.ParseDuration(rest)
	}
	length := time.Duration(days)*day + hours
	if err != nil || hours < 0 || length <= 0 {
		return 0, errForm
	}
	return length, nil
}

// Format gives what Parse reads back.
func Format(length time.Duration) string {
	if length%day == 0 {
		return fmt.Sprintf("%dd", length/day)
	}
	if length%time.Hour == 0 {
		return fmt.Sprintf("%dh", length/time.Hour)
	}
	return length.String()
}
