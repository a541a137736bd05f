package sshclient

import (
	"strings"
	"sync"
	"time"
)

const (
	// holdTime is how long a login must stall before what was said during it is worth reading.
	holdTime = 2 * time.Second
	// gatherTime lets a line that is written in pieces arrive whole.
	gatherTime = 50 * time.Millisecond
	// patienceTime is how long a login may go without a word before the user is told of the wait.
	patienceTime = 12 * time.Second
	maxMessages  = 64 << 10
)

// messages are what a host, or a program on the way to it, says during one login. Most are legal
// notices and chatter, but some tell a person what to do, so they are shown once the login stalls.
// It is safe for concurrent use.
type messages struct {
	dialer  *Dialer
	hop     Hop
	waiting sync.Once

	mutex sync.Mutex
	held  strings.Builder
	size  int
	timer *time.Timer
	// engaged is set once the person has been shown or asked anything.
	engaged, ended bool
}

func (d *Dialer) newMessages(hop Hop) *messages { return &messages{dialer: d, hop: hop} }

// mayWaitForPerson marks the point from which a long silence may be the user's to end.
func (m *messages) mayWaitForPerson() {
	m.waiting.Do(func() { time.AfterFunc(patienceTime, m.tellOfWait) })
}

func (m *messages) Write(text []byte) (int, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.ended {
		return len(text), nil
	}
	kept := min(len(text), maxMessages-m.size)
	m.size += kept
	m.held.Write(text[:kept])
	if m.timer == nil {
		delay := holdTime
		if m.engaged {
			delay = gatherTime
		}
		m.timer = time.AfterFunc(delay, m.show)
	}
	return len(text), nil
}

// hold takes a whole message.
func (m *messages) hold(text string) { _, _ = m.Write([]byte(strings.TrimRight(text, "\r\n") + "\n")) }

// show reports what is held, and from then on holds nothing back.
func (m *messages) show() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	text := strings.TrimSpace(m.held.String())
	m.held.Reset()
	m.engaged = true
	if m.timer != nil {
		m.timer.Stop()
		m.timer = nil
	}
	if text != "" && !m.ended {
		m.dialer.report(Event{Kind: LoginMessage, Hop: m.hop, Text: text})
	}
}

// showUnlessIn is for a login that failed with this error, which may quote all that there is to say.
func (m *messages) showUnlessIn(err error) {
	m.mutex.Lock()
	quoted := strings.Contains(err.Error(), strings.TrimSpace(m.held.String()))
	m.mutex.Unlock()
	if !quoted {
		m.show()
	}
}

func (m *messages) tellOfWait() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if !m.engaged && !m.ended {
		m.dialer.report(Event{Kind: LoginWaiting, Hop: m.hop})
	}
}

// end drops what is held.
func (m *messages) end() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.ended = true
}
