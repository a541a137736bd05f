//go:build unix

package shell

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"
)

// Log is output that can be read, and waited on, while it is written.
type Log struct {
	mutex   sync.Mutex
	text    strings.Builder
	ended   bool
	changed chan struct{}
}

// NewLog gives an empty log.
func NewLog() *Log { return &Log{changed: make(chan struct{})} }

func (l *Log) Write(data []byte) (int, error) {
	l.update(func() { l.text.Write(data) })
	return len(data), nil
}

// End says that nothing more will come.
func (l *Log) End() { l.update(func() { l.ended = true }) }

func (l *Log) update(change func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	change()
	close(l.changed)
	l.changed = make(chan struct{})
}

func (l *Log) String() string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.text.String()
}

// Await waits for a regular expression, and gives its match and submatches.
func (l *Log) Await(ctx context.Context, pattern string) ([]string, error) {
	expression := regexp.MustCompile(pattern)
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	for {
		l.mutex.Lock()
		text, ended, changed := l.text.String(), l.ended, l.changed
		l.mutex.Unlock()
		if match := expression.FindStringSubmatch(text); match != nil {
			return match, nil
		}
		if ended || ctx.Err() != nil {
			return nil, fmt.Errorf("%q never came in:\n%s", pattern, text)
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}
