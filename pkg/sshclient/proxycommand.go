package sshclient

import (
	"io"
	"net"
	"os/exec"
	"strings"
	"sync"
	"time"
)

// proxyCommand is a connection over the standard streams of ssh_config's ProxyCommand.
type proxyCommand struct {
	net.Conn
	command    *exec.Cmd
	complaints strings.Builder
	exited     chan struct{}
	closing    sync.Once
}

func startProxyCommand(line string) (*proxyCommand, error) {
	near, far := net.Pipe()
	p := &proxyCommand{Conn: near, command: shellCommand(line), exited: make(chan struct{})}
	p.command.Stdout, p.command.Stderr = far, &p.complaints
	p.command.WaitDelay = time.Second // its own children may hold the pipes
	input, err := p.command.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	go func() {
		_, _ = io.Copy(input, far)
		_ = input.Close()
	}()
	go func() {
		_ = p.command.Wait()
		_ = far.Close()
		close(p.exited)
	}()
	return p, nil
}

func (p *proxyCommand) Close() error {
	p.closing.Do(func() {
		_ = p.Conn.Close()
		_ = p.command.Process.Kill()
	})
	<-p.exited
	return nil
}

// lastWords ends the command, and gives the last line of its standard error.
func (p *proxyCommand) lastWords() string {
	_ = p.Close()
	text := strings.TrimSpace(p.complaints.String())
	return text[strings.LastIndex(text, "\n")+1:]
}
