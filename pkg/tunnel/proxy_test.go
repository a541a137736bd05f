package tunnel

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
)

// exchange sends all of request to a proxy for api:6443, half-closes, and gives the whole reply.
func exchange(t *testing.T, dial DialFunc, request string) string {
	t.Helper()
	ports := newListeners(t.Context())
	defer ports.close()
	if _, err := ports.listen(0, proxy{"api:6443": dial}.serve); err != nil {
		t.Fatal(err)
	}
	conn, err := net.DialTCP("tcp", nil, ports.open[0].Addr().(*net.TCPAddr))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, request)
	_ = conn.CloseWrite()
	reply, _ := io.ReadAll(conn)
	return string(reply)
}

func TestProxyRelaysEarlyBytesAndAHalfClose(t *testing.T) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			all, _ := io.ReadAll(conn)
			_, _ = io.WriteString(conn, strings.ToUpper(string(all)))
			_ = conn.Close()
		}
	}()
	dial := func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, listener.Addr().String())
	}
	reply := exchange(t, dial, "CONNECT API:6443 HTTP/1.1\r\n\r\nhello")
	if reply != "HTTP/1.1 200 Connection established\r\n\r\nHELLO" {
		t.Errorf("got %q", reply)
	}
}

func TestProxyAdmitsOnlyItsServer(t *testing.T) {
	dial := func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("down\r\nX: y") }
	const forbidden = "HTTP/1.1 403 kubectl bastion: this tunnel leads only to api:6443"
	for request, want := range map[string]string{
		"CONNECT api:22 HTTP/1.1\r\nHost: api:6443\r\n\r\n":                           forbidden,
		"GET http://api:6443/ HTTP/1.1\r\n\r\n":                                       forbidden,
		"CONNECT api:6443 HTTP/1.1\r\nX: " + strings.Repeat("x", 65<<10) + "\r\n\r\n": "",

		"CONNECT api:6443 HTTP/1.1\r\n\r\n": "HTTP/1.1 502 kubectl bastion: downX: y",
	} {
		if status, _, _ := strings.Cut(exchange(t, dial, request), "\r\n"); status != want {
			t.Errorf("%.40q got %q", request, status)
		}
	}
}
