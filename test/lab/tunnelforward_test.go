//go:build lab

package lab_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/shell"
)

// halfClose sends a request to $1, closes its sending side, and prints the answer's last line.
const halfClose = `import socket, sys
host, port = sys.argv[1].split(":")
s = socket.create_connection((host, int(port)))
s.sendall(b"GET / HTTP/1.0\r\n\r\n"); s.shutdown(socket.SHUT_WR)
print(s.makefile().read().strip().split("\n")[-1])`

func TestForwardsReachPods(t *testing.T) {
	tunnelNamespace(t, "forwards", 3, debugPod,
		`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
		  template: {metadata: {labels: {app: web, example.com/tier: front}}, spec: SERVING}}}`,
		`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchExpressions: [{key: app, operator: In, values: [db]}]},
		  template: {metadata: {labels: {app: db}}, spec: SERVING}}}`,
		`{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{name: public, port: 80, targetPort: http}]}}`)
	webPod := func() string {
		return admin(t, "get", "pods", "-n", "forwards", "-l", "app=web", "-o", "jsonpath={.items[0].metadata.name}")
	}

	t.Run("of every kind", func(t *testing.T) {
		web := webPod()
		got := kubectl(t, "bastion", "run", "-n", "forwards", "-L", "A=pod/debug:8080", "-L", "B=forwards/svc/web:80", "-L", "C=svc/web:public",
			"-L", "D=deploy/web:http", "-L", "E=sts/db:8080", "--forward", "F=selector/example.com/tier=front:http",
			"--", "sh", "-c", "wget -qO- $A_ADDR $B_ADDR $C_ADDR $D_ADDR $E_ADDR $F_HOST:$F_PORT")
		expect.Equal(t, strings.Fields(expect.OK(t, got)), []string{"debug", web, web, web, "db-0", web})
		expect.Equal(t, got.Stderr, "")
	})
	t.Run("for a user with a credential plugin", func(t *testing.T) {
		got := withCredentialPlugin(t).Run(t.Context(), "kubectl", "bastion", "run", "-L", "A=forwards/pod/debug:8080",
			"--", "sh", "-c", "wget -qO- $A_ADDR")
		expect.Equal(t, expect.OK(t, got), "debug")
	})
	t.Run("half-closed, as far as with kubectl port-forward", func(t *testing.T) {
		user := withClients(t)
		answers := func(port string) []string {
			theirs := user.Start(t.Context(), "kubectl", "bastion", "--", "port-forward", "-n", "forwards", "debug", ":"+port)
			return []string{
				expect.OK(t, user.Script(t.Context(), `"$PYTHON" -c "$1" "$2"`, halfClose, expect.Output(t, theirs.Output, `from (127\S+) ->`)[1])),
				expect.OK(t, user.Run(t.Context(), "kubectl", "bastion", "run", "-L", "A=forwards/pod/debug:"+port, "--", "sh", "-c", `"$PYTHON" -c "$0" "$A_ADDR"`, halfClose)),
			}
		}
		expect.Equal(t, answers("8080"), []string{"debug", "debug"})
		// This server answers only once it has seen the end, which it is up to the runtime to pass on.
		counted := answers("9000")
		expect.Equal(t, counted[1], counted[0])
	})
	t.Run("over SPDY, for a user who may not GET a WebSocket", func(t *testing.T) {
		admin(t, "create", "role", "-n", "forwards", "look", "--verb=get", "--resource=pods")
		admin(t, "create", "role", "-n", "forwards", "post", "--verb=create", "--resource=pods/portforward")
		admin(t, "create", "rolebinding", "-n", "forwards", "look", "--role=look", "--user=limited")
		limited := func() shell.Result {
			return workstation().Script(t.Context(), `sed '/client-key-data/a\    as: limited' .kube/config |
				kubectl bastion run --kubeconfig /dev/stdin --flatten -L A=forwards/pod/debug:http -- sh -c 'wget -qO- $A_ADDR'`)
		}
		expect.Error(t, limited(), 125, "forbidden", "get pods")
		admin(t, "create", "rolebinding", "-n", "forwards", "post", "--role=post", "--user=limited")
		expect.Equal(t, expect.OK(t, limited()), "debug")
	})
	t.Run("but not a port where nothing listens", func(t *testing.T) {
		// The probe names it before the command starts or, if the pod is too slow for that, the first connection does.
		scope := workstation().Start(t.Context(), "kubectl", "bastion", "run", "-L", "A=forwards/pod/debug:81",
			"--", "sh", "-c", "wget --tries=1 -qO- $A_ADDR; exec sleep 600")
		expect.Output(t, scope.Output, "(error|warning): .*nothing listens on port 81 of the pod debug")
	})
	t.Run("with no bastion", func(t *testing.T) {
		// The private network has the API server's address, but only its hosts have the name.
		direct := lab.Workstation
		direct.Prefix = []string{"ip", "netns", "exec", "belay-bastion", "env", "-i", "PATH=/usr/bin:/bin", "HOME=" + lab.Home}
		kubeconfig := expect.OK(t, workstation().Run(t.Context(), "sed", "s/api.lab.internal/10.201.0.11/", ".kube/config"))
		expect.Equal(t, expect.OK(t, direct.Feeding(kubeconfig).Run(t.Context(), lab.Home+"/bin/kubectl-bastion", "run", "--kubeconfig", "/dev/stdin", "--flatten",
			"-L", "A=forwards/pod/debug:http", "--", "sh", "-c", "wget -qO- $A_ADDR")), "debug")
	})
	t.Run("after a client has quit and the pods have been replaced", func(t *testing.T) {
		scope := workstation().Start(t.Context(), "kubectl", "bastion", "run", "-L", "WEB=forwards/svc/web:80", "-L", "DB=forwards/pod/db-0:http",
			"--", "sh", "-c", `echo "at $WEB_ADDR $DB_ADDR."; exec sleep 600`)
		addresses := expect.Output(t, scope.Output, `at (\S+) (\S+)\.`)
		fetch := func(address string) string {
			return expect.OK(t, workstation().Run(t.Context(), "wget", "--tries=1", "-qO-", address))
		}
		// It leaves with the answer unread, which resets the connection.
		expect.OK(t, workstation().Run(t.Context(), "bash", "-c", `exec 3<>"/dev/tcp/${0/://}"; printf 'GET / HTTP/1.0\r\n\r\n' >&3; read -rn1 <&3`, addresses[1]))
		old := fetch(addresses[1])
		admin(t, "delete", "pod", "-n", "forwards", old, "db-0")
		replacement := fetch(addresses[1])
		expect.Equal(t, replacement, webPod())
		expect.Lacks(t, replacement, old)
		admin(t, "wait", "-n", "forwards", "--for=create", "--timeout=2m", "pod/db-0")
		admin(t, "wait", "-n", "forwards", "--for=condition=Ready", "--timeout=2m", "pod/db-0")
		expect.Equal(t, fetch(addresses[2]), "db-0")
		expect.NoError(t, scope.Signal(syscall.SIGTERM))
		expect.Lacks(t, scope.Wait().Output, "warning")
	})
}

func TestForwardReachesAHostThatOnlyTheBastionCanName(t *testing.T) {
	expect.OK(t, kubectl(t, "bastion", "run", "-L", "SSH=node1:22", "--", "bash", "-c", `head -n1 <"/dev/tcp/$SSH_HOST/$SSH_PORT"`), "SSH-2.0-OpenSSH")
	expect.Error(t, kubectl(t, "bastion", "run", "-L", "SSH=absent.lab.internal:22", "--", "true"), 125, "cannot reach absent.lab.internal:22", "pod/NAME")
}

func TestCheckTellsWhichNameDoesNotResolve(t *testing.T) {
	expect.OK(t, kubectl(t, "bastion", "check", "--via", "node1"), "✓ ssh    bastion", "✓ ssh    node1", "✓ tls    api.lab.internal:6443", "known as kubernetes-admin")
	expect.Exit(t, kubectl(t, "bastion", "check", "--via", "absent.lab.internal"), 1, "✗ ssh    absent.lab.internal", "name-unresolved")
	expect.Exit(t, kubectl(t, "bastion", "check", "--via", "bastion,absent.lab.internal"), 1, "✓ ssh    bastion", "✗ ssh    absent.lab.internal", "name-unresolved")
	expect.Exit(t, kubectl(t, "bastion", "check", "--server", "https://absent.lab.internal"), 1, "✗ tcp    absent.lab.internal:443", "name-unresolved")
}
