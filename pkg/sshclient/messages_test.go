package sshclient

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestWordsAreShownOnlyByALoginThatStallsOrFails(t *testing.T) {
	const waiting = "(waiting)"
	for name, test := range map[string]struct {
		login func(*messages)
		want  []string
	}{
		"quick":         {login: func(m *messages) { m.hold("notice"); time.Sleep(holdTime / 2) }},
		"stalled":       {func(m *messages) { m.hold("a"); m.hold("b"); time.Sleep(time.Minute) }, []string{"a\nb"}},
		"silent":        {func(*messages) { time.Sleep(time.Minute) }, []string{waiting}},
		"prompting":     {login: func(m *messages) { m.show(); time.Sleep(time.Minute) }},
		"failed":        {func(m *messages) { m.hold("why"); m.showUnlessIn(errors.New("no")) }, []string{"why"}},
		"failed, alike": {login: func(m *messages) { m.hold("why"); m.showUnlessIn(errors.New("it said: why")) }},
		"endless": {func(m *messages) {
			m.hold(strings.Repeat("x", 2*maxMessages))
			m.show()
			m.hold("more")
			m.show()
		}, []string{strings.Repeat("x", maxMessages)}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var shown []string
			dialer := NewDialer(Options{Report: func(event Event) {
				if event.Kind == LoginWaiting {
					event.Text = waiting
				}
				shown = append(shown, event.Text)
			}})
			m := dialer.newMessages(Hop{})
			m.mayWaitForPerson()
			test.login(m)
			m.end()
			time.Sleep(time.Hour)
			synctest.Wait()
			if !slices.Equal(shown, test.want) {
				t.Errorf("%s: shown %.40q", name, shown)
			}
		})
	}
}
