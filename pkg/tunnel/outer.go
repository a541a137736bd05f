package tunnel

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

// Route is an older name.
//
// Deprecated: use [SSHSettings].
type Route = SSHSettings

// SSHSettings are how a scope reaches its bastion: enough for a plugin inside it to log in there too.
type SSHSettings struct {
	// Via is in ProxyJump syntax, and empty for a direct route.
	Via            string        `json:"via"`
	ConfigFile     string        `json:"configFile,omitempty"`
	KnownHostsFile string        `json:"knownHostsFile,omitempty"`
	Timeout        time.Duration `json:"timeout,omitempty"`
	LoginTimeout   time.Duration `json:"loginTimeout,omitempty"`
	User           string        `json:"user,omitempty"`
	IdentityFile   string        `json:"identityFile,omitempty"`
}

// Outer is the scope that this process was started in.
type Outer struct {
	Route SSHSettings
	// Cluster and Address are the name and the HOST:PORT of the API server that was selected.
	Cluster, Address string
	// Files are the user's kubeconfig files.
	Files []string
	// Overlay is the path of its overlay, which holds the context that was chosen.
	Overlay string
	// Others has an entry for each further cluster that it reaches.
	Others []*Outer

	files            scopeFiles
	proxy, toolProxy string
	// file defines Cluster. An earlier release does not say.
	file string
	// port, if it is set, is what to ask the proxy for in place of Address.
	port    string
	isOther bool
}

// IsLoggedIn is false for one of Others, whose bastion is logged in to when it is first needed.
func (o *Outer) IsLoggedIn() bool { return !o.isOther }

// LeadsTo says whether the target's cluster is this very one, and not another of the same name and address.
func (o *Outer) LeadsTo(target *kubeconfig.Target) bool {
	sameFile := o.file == "" || o.file == fileOf(target)
	return o.Cluster == target.Context.Cluster && o.Address == target.Address() && sameFile
}

// Enclosing gives nil outside a scope, and where the scope has ended.
func Enclosing() *Outer {
	base, found := strings.CutSuffix(os.Getenv(envOverlay), overlaySuffix)
	if !found {
		return nil
	}
	return readOuter(scopeFiles(base))
}

func readOuter(files scopeFiles) *Outer {
	s, err := files.readSummary()
	if err != nil || s.Version != summaryVersion || !files.held() {
		return nil
	}
	outer := &Outer{
		Route:     s.Route,
		Cluster:   s.Cluster,
		Address:   s.Address,
		Files:     s.Files,
		Overlay:   files.overlay(),
		files:     files,
		proxy:     s.Proxy,
		toolProxy: s.ToolProxy,
		file:      s.File,
	}
	for _, other := range s.Others {
		outer.Others = append(outer.Others, &Outer{
			Route:   SSHSettings{Via: other.Via},
			Cluster: other.Cluster,
			Address: other.Address,
			files:   files,
			proxy:   s.Proxy,
			file:    other.File,
			port:    other.Port,
			isOther: true,
		})
	}
	return outer
}

// lendsProxy says whether a scope inside this one can give the proxy's URL to its own command.
func (o *Outer) lendsProxy() bool { return o.IsLoggedIn() && !o.files.isLasting() }

// current finds the same cluster in the present run of a lasting scope. A restart moves the proxy, and may
// lead a shared address to another cluster.
func (o *Outer) current() (*Outer, error) {
	if !o.files.isLasting() {
		return o, nil
	}
	run := readOuter(o.files)
	if run == nil {
		return nil, errors.New("kubectl bastion serve is not running")
	}
	for _, each := range append(run.Others, run) {
		sameCluster := each.Cluster == o.Cluster && each.file == o.file && each.Address == o.Address
		if sameCluster && each.Route.Via == o.Route.Via {
			return each, nil
		}
	}
	return nil, errors.New("kubectl bastion serve no longer leads there, so start this command again")
}

// DialContext connects through the scope's proxy, which admits only its clusters' addresses.
func (o *Outer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	current, err := o.current()
	if err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, strings.TrimPrefix(current.proxy, "http://"))
	if err != nil {
		return nil, fmt.Errorf("its tunnel has closed: %w", err)
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer stop()
	if err := requestTunnel(conn, cmp.Or(current.port, address)); err != nil {
		_ = conn.Close()
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, err
	}
	return conn, nil
}

func requestTunnel(conn net.Conn, address string) error {
	if _, err := fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", address); err != nil {
		return err
	}
	// The buffer swallows nothing: a TLS server says nothing until the client has spoken.
	request := &http.Request{Method: http.MethodConnect}
	reply, err := http.ReadResponse(bufio.NewReader(conn), request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return err
	}
	if reply.StatusCode != http.StatusOK {
		_, reason, _ := strings.Cut(reply.Status, " ")
		return errors.New(strings.TrimPrefix(reason, reasonPrefix))
	}
	return nil
}
