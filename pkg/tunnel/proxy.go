package tunnel

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
	"unicode"
)

const (
	maxHeadSize = 64 << 10
	maxHeadTime = 10 * time.Second
	// acceptPause keeps the proxy from spinning while the process is out of file descriptors.
	acceptPause  = 50 * time.Millisecond
	reasonPrefix = "kubectl bastion: "
)

// proxy is an HTTP CONNECT proxy on loopback for one address. Other users of the machine can
// reach it too, which is why it admits nothing else.
type proxy struct {
	listener net.Listener
	dial     DialFunc
	allowed  string
	stop     context.CancelFunc
}

func startProxy(ctx context.Context, dial DialFunc, allowed string) (*proxy, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	// A Ctrl-C must not cut off a command that is still cleaning up.
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	p := &proxy{listener: listener, dial: dial, allowed: allowed, stop: stop}
	go p.accept(ctx)
	return p, nil
}

func (p *proxy) url() string { return "http://" + p.listener.Addr().String() }

// close does nothing on a nil proxy.
func (p *proxy) close() {
	if p != nil {
		p.stop()
		_ = p.listener.Close()
	}
}

func (p *proxy) accept(ctx context.Context) {
	for {
		client, err := p.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		go p.serve(ctx, client)
	}
}

func (p *proxy) serve(ctx context.Context, client net.Conn) {
	defer client.Close()
	defer context.AfterFunc(ctx, func() { _ = client.Close() })()

	_ = client.SetReadDeadline(time.Now().Add(maxHeadTime))
	head := bufio.NewReader(io.LimitReader(client, maxHeadSize))
	request, err := http.ReadRequest(head)
	if err != nil {
		return
	}
	_ = client.SetReadDeadline(time.Time{})
	if request.Method != http.MethodConnect || !strings.EqualFold(request.RequestURI, p.allowed) {
		refuse(client, http.StatusForbidden, "this tunnel leads only to "+p.allowed)
		return
	}
	server, err := p.dial(ctx, "tcp", p.allowed)
	if err != nil {
		refuse(client, http.StatusBadGateway, err.Error())
		return
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	early, _ := head.Peek(head.Buffered())
	if _, err := server.Write(early); err != nil {
		return
	}
	if _, err := io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return
	}
	done := make(chan struct{})
	go func() {
		relay(server, client)
		close(done)
	}()
	relay(client, server)
	<-done
}

// refuse puts the cause in the reason phrase, which is all that Go clients show.
func refuse(client net.Conn, status int, cause string) {
	cause = strings.Map(func(char rune) rune {
		if unicode.IsPrint(char) {
			return char
		}
		return -1
	}, cause)
	_, _ = fmt.Fprintf(client, "HTTP/1.1 %d %s%s\r\nContent-Length: 0\r\nConnection: close\r\n\r\n", status, reasonPrefix, cause)
}

// relay passes an end of stream on as a half-close, so that the other direction can finish.
func relay(to, from net.Conn) {
	_, err := io.Copy(to, from)
	if half, ok := to.(interface{ CloseWrite() error }); ok && err == nil && half.CloseWrite() == nil {
		return
	}
	_ = to.Close()
	_ = from.Close()
}
