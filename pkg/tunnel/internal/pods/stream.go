package pods

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/streaming/pkg/httpstream"
)

const (
	maxComplaintSize = 4 << 10
	// complaintTime is how long after the data's end the reason for it may come.
	complaintTime = time.Second
)

// ErrRefused is a Read's error where the node could not connect to the pod's port.
var ErrRefused = errors.New("the connection failed")

// stream is one connection to a pod.
type stream struct {
	session   httpstream.Connection
	data      httpstream.Stream
	to        endpoint
	complaint chan string
	answered  bool
}

func newStream(session httpstream.Connection, to endpoint) (*stream, error) {
	create := func(kind string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(core.StreamType, kind)
		headers.Set(core.PortHeader, strconv.Itoa(int(to.port)))
		headers.Set(core.PortForwardRequestIDHeader, "0")
		return session.CreateStream(headers)
	}
	complaints, err := create(core.StreamTypeError)
	if err != nil {
		return nil, err
	}
	_ = complaints.Close() // only our side of it
	s := &stream{session: session, to: to, complaint: make(chan string, 1)}
	go func() {
		text, _ := io.ReadAll(io.LimitReader(complaints, maxComplaintSize))
		s.complaint <- string(text)
	}()
	s.data, err = create(core.StreamTypeData)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Read ignores a complaint about a connection that has worked: a client that just quits causes one.
func (s *stream) Read(into []byte) (int, error) {
	n, err := s.data.Read(into)
	s.answered = s.answered || n > 0
	if err == nil || s.answered {
		return n, err
	}
	select {
	case text := <-s.complaint:
		if strings.Contains(strings.ToLower(text), "connection refused") {
			return 0, fmt.Errorf("%w: nothing listens on port %d of the pod %s", ErrRefused, s.to.port, s.to.pod)
		} else if text != "" {
			return 0, fmt.Errorf("%w: %s", ErrRefused, text)
		}
	case <-time.After(complaintTime):
	}
	return 0, err
}

func (s *stream) Write(data []byte) (int, error) { return s.data.Write(data) }

// CloseWrite lets the pod finish its answer, for as long as the container runtime allows.
func (s *stream) CloseWrite() error { return s.data.Close() }

func (s *stream) Close() error {
	_ = s.data.Reset() // unread data would block the session's end
	return s.session.Close()
}
