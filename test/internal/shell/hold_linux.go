package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"

	"golang.org/x/sys/unix"
)

// Hold starts a command, and returns once it has printed something that matches the pattern. Its next
// write then blocks until release is called, so a signal is sure to find it between those two writes.
func (s Shell) Hold(ctx context.Context, pattern string, args ...string) (p *Process, release func(), err error) {
	output, input, err := onePacketPipe()
	if err != nil {
		return nil, nil, err
	}
	defer input.Close()
	ctx, cancel := context.WithTimeout(ctx, 3*Patience)
	p = newProcess(s.Command(ctx, args...), args)
	p.command.Stdout = input
	p.command.Stderr = input
	released, release := context.WithCancel(ctx)
	startErr := p.command.Start()
	_ = input.Close()

	err = readUntil(output, regexp.MustCompile(pattern), p.Output)
	copied := make(chan struct{})
	go func() {
		<-released.Done()
		_, _ = io.Copy(p.Output, output) // it ends with the command
		_ = output.Close()
		close(copied)
	}()
	p.watch(startErr, func() {
		cancel()
		<-copied
	})
	if err != nil {
		err = fmt.Errorf("%q never came (%w) in:\n%s", pattern, err, p.Output)
	}
	return p, release, err
}

// onePacketPipe has room for one write, however short.
func onePacketPipe() (reader, writer *os.File, err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_DIRECT|unix.O_CLOEXEC); err != nil {
		return nil, nil, err
	}
	reader = os.NewFile(uintptr(ends[0]), "reader")
	writer = os.NewFile(uintptr(ends[1]), "writer")
	_, err = unix.FcntlInt(writer.Fd(), unix.F_SETPIPE_SZ, os.Getpagesize())
	return reader, writer, err
}

// readUntil looks at each packet before it takes it, and leaves the one that matches in the pipe.
func readUntil(pipe *os.File, pattern *regexp.Regexp, to io.Writer) error {
	copies, copier, err := onePacketPipe()
	if err != nil {
		return err
	}
	defer copies.Close()
	defer copier.Close()
	packet := make([]byte, os.Getpagesize())
	for {
		size, err := unix.Tee(int(pipe.Fd()), int(copier.Fd()), len(packet), 0)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return err
		case size == 0:
			return io.EOF
		}
		if _, err := copies.Read(packet); err != nil || pattern.Match(packet[:size]) {
			return err
		}
		if _, err := pipe.Read(packet); err != nil {
			return err
		}
		_, _ = to.Write(packet[:size])
	}
}
