//go:build loopback

package loopback

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/shell"
)

func serve(t *testing.T, handle func(*net.TCPConn)) string {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	expect.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.AcceptTCP(); err == nil; conn, err = listener.AcceptTCP() {
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

// echoServer answers in upper case, and only once the request has ended.
func echoServer(t *testing.T) string {
	return serve(t, func(conn *net.TCPConn) {
		request, _ := io.ReadAll(conn)
		_, _ = conn.Write(bytes.ToUpper(request))
	})
}

func dial(t *testing.T, address string) *net.TCPConn {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	expect.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	expect.NoError(t, conn.SetDeadline(time.Now().Add(shell.Patience)))
	return conn.(*net.TCPConn)
}

// exchange half-closes after the request, and gives the whole answer.
func exchange(t *testing.T, address, request string) string {
	t.Helper()
	conn := dial(t, address)
	_, _ = io.WriteString(conn, request)
	_ = conn.CloseWrite()
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

func expectClosed(t *testing.T, address string) {
	t.Helper()
	if conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address); err == nil {
		_ = conn.Close()
		t.Fatalf("%s is still open", address)
	}
}

// hold keeps a scope open until the test ends, and gives the values of some of its variables.
func (u *user) hold(variables string, flags ...string) (*shell.Process, []string) {
	line := append(append([]string{"kubectl", "bastion", "run", "--via", "bastion"}, flags...), "--", "sh", "-c", `echo "got `+variables+`."; exec sleep 600`)
	process := u.underRace().Start(u.t.Context(), line...)
	return process, strings.Fields(expect.Output(u.t, process.Output, `got (.*)\.\n`)[1])
}

func TestForwardToAHostPassesAHalfCloseEitherWay(t *testing.T) {
	u := newUser(t)
	heard := make(chan string, 2)
	closesFirst := serve(t, func(conn *net.TCPConn) {
		_ = conn.CloseWrite()
		if request, _ := io.ReadAll(conn); len(request) > 0 {
			heard <- string(request)
		}
	})
	_, got := u.hold("$ECHO_HOST:$ECHO_PORT $ECHO_ADDR $FIRST_ADDR", "-L", "ECHO="+echoServer(t), "--forward", "FIRST="+closesFirst)
	expect.Equal(t, got[0], got[1])
	expect.Contains(t, got[0], "127.0.0.1:")
	large := strings.Repeat("large", 1<<20)
	expect.Equal(t, exchange(t, got[0], large) == strings.ToUpper(large), true)

	conn := dial(t, got[2])
	_, err := io.ReadAll(conn)
	expect.NoError(t, err)
	_, _ = io.WriteString(conn, "after the end")
	expect.NoError(t, conn.CloseWrite())
	select {
	case request := <-heard:
		expect.Equal(t, request, "after the end")
	case <-time.After(shell.Patience):
		t.Fatal("the host heard nothing")
	}
}

func TestEachConnectionStandsAlone(t *testing.T) {
	u := newUser(t)
	endless := serve(t, func(conn *net.TCPConn) {
		for _, err := conn.Write(nil); err == nil; _, err = conn.Write(make([]byte, 64<<10)) { //nolint:revive // the loop's head does the work
		}
	})
	_, got := u.hold("$A_ADDR $B_ADDR", "-L", "A="+echoServer(t), "-L", "B="+endless)
	patient, reset := dial(t, got[0]), dial(t, got[0])
	dial(t, got[1]) // and never reads
	_, _ = io.WriteString(patient, "still here")
	expect.NoError(t, reset.SetLinger(0))
	expect.NoError(t, reset.Close())
	expect.Equal(t, exchange(t, got[0], "next"), "NEXT")
	expect.NoError(t, patient.CloseWrite())
	answer, _ := io.ReadAll(patient)
	expect.Equal(t, string(answer), "STILL HERE")
}

func TestForwardThatCannotWorkStopsTheCommand(t *testing.T) {
	u := newUser(t)
	u.Shell = u.Feeding(`{apiVersion: v1, kind: List, items: [
		{apiVersion: v1, kind: Namespace, metadata: {name: no-forward}},
		{apiVersion: v1, kind: Pod, metadata: {name: waiting, namespace: no-forward, labels: {app: web}}, spec: {containers: [{name: a, image: a}]}},
		{apiVersion: v1, kind: Service, metadata: {name: web, namespace: no-forward}, spec: {selector: {app: web}, ports: [{port: 80}, ]}},
		{apiVersion: v1, kind: Service, metadata: {name: bare, namespace: no-forward}, spec: {ports: [{port: 80}]}}]}`)
	expect.OK(t, u.kubectl("apply", "-f", "-"))
	const look = "get pods,svc -n no-forward"
	for flags, want := range map[string][2]string{
		"-L " + closedPort:                 {"the forward 127.0.0.1:1: ", "something listens there"},
		"--allow-host " + closedPort:       {"the allowed host 127.0.0.1:1: ", "something listens there"},
		"-L pod/absent:80":                 {`pods "absent" not found`, look},
		"-L default/deploy/absent:80":      {`deployments.apps "absent" not found`, "-n default"},
		"-L sts/absent:80":                 {`statefulsets.apps "absent" not found`, look},
		"-L pod/waiting:80":                {"waiting is Pending", look},
		"-L svc/web:80":                    {"no pod is Ready among the 1 with app=web", look},
		"-L svc/web:https":                 {"has no TCP port https", look},
		"-L svc/bare:80":                   {"has no selector", look},
		"-L A=pod/a:80 -L A=pod/b:80":      {"the same NAME", "of its own"},
		"-L 5432":                          {"needs a TARGET and a PORT", "TARGET:PORT"},
		"-L job/a:80":                      {`"job" is not pod, svc`, "TARGET:PORT"},
		"--allow-host sso":                 {"has no port", "HOST:PORT"},
		"--mode port --allow-host sso:443": {"needs the proxy", "-L"},
	} {
		expect.Error(t, u.sh("kubectl bastion run --via bastion -n no-forward "+flags+" -- echo ran"),
			125, want[0], want[1])
	}
	expect.Error(t, u.kubectl("bastion", "run", "-L", closedPort, "--", "true"), 125, "no bastion is known", "--via")
	expect.Equal(t, expect.OK(t, u.sh("ls -A "+scopesFolder)), "")
}

func TestBusyPortFailsBeforeAnyLogin(t *testing.T) {
	u := newUser(t)
	cable := u.cable()
	_, port, _ := net.SplitHostPort(silentAddress(t))
	expect.Error(t, u.kubectl("bastion", "run", "--via", "bastion", "-L", port+":"+api.Address, "--", "echo", "ran"),
		125, "local port "+port+": address already in use", "another port")
	expect.Equal(t, cable.Dials(), 0)
}

func TestTargetThatGoesAwayIsReportedOnce(t *testing.T) {
	u := newUser(t)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	expect.NoError(t, err)
	process, got := u.hold("$A_ADDR", "-L", "A="+listener.Addr().String())
	expect.NoError(t, listener.Close())
	for range 3 {
		expect.Equal(t, exchange(t, got[0], ""), "")
	}
	expect.NoError(t, process.Signal(syscall.SIGTERM))
	expect.Equal(t, strings.Count(process.Wait().Stderr, "warning: the forward A="), 1)
}

func TestProxyAdmitsOnlyItsTargetsAndDropsBadHeadsAlone(t *testing.T) {
	u := newUser(t)
	allowed, forwarded := echoServer(t), echoServer(t)
	_, got := u.hold("${KUBECTL_BASTION_PROXY#http://}", "--allow-host", allowed, "-L", "A="+forwarded)
	connect := func(address, headers string) string {
		return exchange(t, got[0], fmt.Sprintf("CONNECT %s HTTP/1.1\r\n%s\r\nhello", address, headers))
	}
	slow, long := dial(t, got[0]), dial(t, got[0])
	_, _ = fmt.Fprintf(long, "CONNECT %s HTTP/1.1\r\n\r\nolder than the limit", allowed)
	_, _ = fmt.Fprintf(slow, "CONNECT %s HTTP/1.1\r\n", allowed)

	expect.Contains(t, connect(forwarded, ""), "HTTP/1.1 403 ")
	expect.Contains(t, connect(u.bastion.Address, ""), "HTTP/1.1 403 ")
	expect.Equal(t, connect(allowed, "X: "+strings.Repeat("x", 64<<10)+"\r\n"), "")
	expect.Contains(t, connect(allowed, "X: "+strings.Repeat("x", 63<<10)+"\r\n"), "HTTP/1.1 200 ", "HELLO")

	answer, err := io.ReadAll(slow)
	expect.NoError(t, err)
	expect.Equal(t, string(answer), "")
	expect.NoError(t, long.CloseWrite())
	answer, _ = io.ReadAll(long)
	expect.Contains(t, string(answer), "OLDER THAN THE LIMIT")
}
