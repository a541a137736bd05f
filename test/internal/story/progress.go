//go:build unix

package story

import (
	"fmt"
	"io"
	"time"
)

// Progress prints each step of the set-up as it starts, and its time once it ends.
type Progress struct {
	Out io.Writer
	// Live keeps the time running on the step's line, which only a terminal can show.
	Live bool
}

// Step runs do, and gives its error.
func (p Progress) Step(name string, do func() error) error {
	const toLineStart = "\r"
	started := time.Now()
	seconds := func() string { return fmt.Sprintf("%.0f s", time.Since(started).Seconds()) }
	label := name + "... "
	_, _ = io.WriteString(p.Out, label)
	again := ""
	var ticks <-chan time.Time
	if p.Live {
		again = toLineStart + label
		ticks = time.Tick(time.Second)
	}
	ended := make(chan error, 1)
	go func() { ended <- do() }()
	for {
		select {
		case <-ticks:
			_, _ = io.WriteString(p.Out, again+seconds())
		case err := <-ended:
			outcome := seconds()
			if err != nil {
				outcome = "stopped after " + outcome
			}
			_, _ = fmt.Fprintln(p.Out, again+outcome)
			return err
		}
	}
}
