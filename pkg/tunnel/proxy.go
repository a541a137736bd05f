package tunnel

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"
)

const (
	maxHeadSize  = 64 << 10
	maxHeadTime  = 10 * time.Second
	reasonPrefix = "kubectl bastion: "
)

// proxy is an HTTP CONNECT proxy: the way to each HOST:PORT that it admits. Other users of the
// machine can reach it too, which is why it admits nothing else.
type proxy map[string]DialFunc

func (p proxy) serve(ctx context.Context, client net.Conn) {
	_ = client.SetReadDeadline(time.Now().Add(maxHeadTime))
	head := bufio.NewReader(io.LimitReader(client, maxHeadSize))
	request, err := http.ReadRequest(head)
	if err != nil {
		return
	}
	_ = client.SetReadDeadline(time.Time{})
	allowed := slices.Sorted(maps.Keys(p))
	isAsked := func(address string) bool { return strings.EqualFold(request.RequestURI, address) }
	index := slices.IndexFunc(allowed, isAsked)
	if request.Method != http.MethodConnect || index < 0 {
		refuse(client, http.StatusForbidden, "this tunnel leads only to "+strings.Join(allowed, ", "))
		return
	}
	server, err := p[allowed[index]](ctx, "tcp", allowed[index])
	if err != nil {
		refuse(client, http.StatusBadGateway, err.Error())
		return
	}
	defer server.Close()
	if early, _ := head.Peek(head.Buffered()); len(early) > 0 {
		if _, err := server.Write(early); err != nil {
			return
		}
	}
	if _, err := io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n"); err == nil {
		_ = join(ctx, client, server)
	}
}

// refuse puts the cause in the reason phrase, which is all that Go clients show.
func refuse(client net.Conn, status int, cause string) {
	cause = strings.Map(func(char rune) rune {
		if unicode.IsPrint(char) {
			return char
		}
		return -1
	}, cause)
	// For these very words, kubectl would drop the cause and blame the API server.
	cause = strings.ReplaceAll(cause, "connection refused", "the connection was refused")
	_, _ = fmt.Fprintf(client, "HTTP/1.1 %d %s%s\r\nContent-Length: 0\r\nConnection: close\r\n\r\n",
		status, reasonPrefix, cause)
}
