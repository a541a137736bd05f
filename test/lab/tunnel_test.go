//go:build lab

package lab_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/programs"
	"github.com/kubectl-belay/belay/test/internal/shell"
)

// servingPod is the spec of a pod that serves its name on 8080, and on 9000 counts a whole request's bytes.
const servingPod = `{terminationGracePeriodSeconds: 0, containers: [{name: main, image: "lab.internal/busybox:1", stdin: true,
  ports: [{name: http, containerPort: 8080}], readinessProbe: {periodSeconds: 1, tcpSocket: {port: 9000}},
  command: [sh, -c, 'hostname >/tmp/index.html; httpd -p 8080 -h /tmp; nc -ll -p 9000 -e wc -c &
    echo started; while read -r line; do echo "heard $line"; done']}]}`

// tunnelNamespace makes a namespace with the manifests in it, and waits for the given number of Ready pods.
func tunnelNamespace(t *testing.T, name string, pods int, manifests ...string) {
	t.Helper()
	withWorkers(t)
	apply(t, fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", name))
	all := "---\n" + strings.ReplaceAll(strings.Join(manifests, "\n---\n"), "SERVING", servingPod)
	// A pod is refused until the namespace has its service account.
	expect.Eventually(t, func() error {
		return lab.On("cp1").Feeding(all).Run(t.Context(), "kubectl", "apply", "-n", name, "-f", "-").Err()
	})
	expect.Eventually(t, func() error {
		if listed := admin(t, "get", "pods", "-n", name); strings.Count(listed, "1/1") != pods {
			return fmt.Errorf("not all are Ready:\n%s", listed)
		}
		return nil
	})
}

const debugPod = "{apiVersion: v1, kind: Pod, metadata: {name: debug}, spec: SERVING}"

// withClients has helm, Ansible and Python on its PATH.
func withClients(t *testing.T) shell.Shell {
	t.Helper()
	bin, err := programs.Install(t.Context(), "clients")
	expect.NoError(t, err)
	return workstation().With("PATH="+expect.OK(t, workstation().Run(t.Context(), "printenv", "PATH"))+":"+bin, "PYTHON="+bin+"/python3", "LANG=C.UTF-8")
}

func TestKubectlStreamsCrossTheBastion(t *testing.T) {
	tunnelNamespace(t, "streams", 1, debugPod)
	expect.Exit(t, kubectl(t, "get", "nodes", "--request-timeout", "2s"), 1)
	for protocol, variables := range map[string][]string{
		"websocket": {"KUBECTL_REMOTE_COMMAND_WEBSOCKETS=true", "KUBECTL_PORT_FORWARD_WEBSOCKETS=true"},
		"SPDY":      {"KUBECTL_REMOTE_COMMAND_WEBSOCKETS=false", "KUBECTL_PORT_FORWARD_WEBSOCKETS=false"},
	} {
		user := workstation().With(variables...)
		line := func(args ...string) []string {
			return append([]string{"kubectl", "bastion", "-n", "streams", "--"}, args...)
		}
		t.Run(protocol+"/exec", func(t *testing.T) {
			upgrade := map[string]string{"websocket": "Sec-Websocket-Protocol", "SPDY": "X-Stream-Protocol-Version"}[protocol]
			expect.Exit(t, user.Run(t.Context(), line("exec", "-v8", "debug", "--", "sh", "-c", "exit 7")...), 7, upgrade)
			expect.Equal(t, expect.OK(t, user.Feeding("four").Run(t.Context(), line("exec", "-i", "debug", "--", "wc", "-c")...)), "4")
		})
		t.Run(protocol+"/exec on a terminal that is resized", func(t *testing.T) {
			terminal := user.OnTerminal(t.Context(), line("exec", "-it", "debug", "--", "sh", "-c",
				`for size in "24 80" "31 101"; do until [ "$(stty size 2>&1)" = "$size" ]; do sleep 0.1; done; echo "now $size"; done; read -r n; exit "$n"`)...)
			expect.Output(t, terminal.Output, "now 24 80")
			expect.NoError(t, pty.Setsize(terminal.Keyboard, &pty.Winsize{Rows: 31, Cols: 101}))
			expect.Output(t, terminal.Output, "now 31 101")
			terminal.Type("5\r")
			expect.Exit(t, terminal.Wait(), 5)
		})
		t.Run(protocol+"/attach and logs -f", func(t *testing.T) {
			logs := user.Start(t.Context(), line("logs", "-f", "debug")...)
			expect.Output(t, logs.Output, "started")
			attached := user.Start(t.Context(), "sh", "-c", `while echo "$0"; do sleep 0.2; done | "$@"`, protocol, "kubectl", "bastion", "--", "attach", "-n", "streams", "-i", "debug")
			expect.Output(t, attached.Output, "heard "+protocol)
			expect.Output(t, logs.Output, "heard "+protocol)
		})
		t.Run(protocol+"/cp", func(t *testing.T) {
			expect.OK(t, user.Script(t.Context(), `cd "$1"; head -c 5000000 /dev/urandom >sent
				kubectl bastion -- cp sent streams/debug:/tmp/copy; kubectl bastion -- cp streams/debug:/tmp/copy back; cmp sent back`, t.TempDir()))
		})
		t.Run(protocol+"/port-forward", func(t *testing.T) {
			forward := user.Start(t.Context(), line("port-forward", "debug", ":8080")...)
			address := expect.Output(t, forward.Output, `from (127\S+) ->`)[1]
			expect.Equal(t, expect.OK(t, user.Run(t.Context(), "wget", "-qO-", address)), "debug")
		})
	}
	t.Run("port mode", func(t *testing.T) {
		expect.Exit(t, kubectl(t, "bastion", "--mode", "port", "--", "exec", "-n", "streams", "debug", "--", "sh", "-c", "exit 7"), 7)
	})
	t.Run("exec through kubectl proxy", func(t *testing.T) {
		proxy := workstation().Start(t.Context(), "kubectl", "bastion", "proxy", "--port", "0", "--reject-paths", "^$")
		server := "http://" + expect.Output(t, proxy.Output, `serve on (\S+)\n`)[1]
		expect.Exit(t, kubectl(t, "--kubeconfig", "/dev/null", "--cache-dir", t.TempDir(), "--server", server,
			"exec", "-n", "streams", "debug", "--", "sh", "-c", "exit 7"), 7)
	})
	t.Run("exec through serve", func(t *testing.T) {
		file := t.TempDir() + "/served"
		expect.Output(t, workstation().Start(t.Context(), "kubectl", "bastion", "serve", "--write-kubeconfig", file).Output, "Serving")
		expect.Exit(t, kubectl(t, "--kubeconfig", file, "exec", "-n", "streams", "debug", "--", "sh", "-c", "exit 7"), 7)
	})
	t.Run("get -w and apply -f -", func(t *testing.T) {
		watch := workstation().Start(t.Context(), "kubectl", "bastion", "--", "get", "configmaps", "-n", "streams", "-w")
		expect.Output(t, watch.Output, "kube-root-ca")
		manifest := "{apiVersion: v1, kind: ConfigMap, metadata: {name: watched, namespace: streams}}"
		expect.OK(t, workstation().Feeding(manifest).Run(t.Context(), "kubectl", "bastion", "--", "apply", "-f", "-"))
		expect.Output(t, watch.Output, "watched")
	})
}

// Two of the four modules read the kubeconfig through the Python client, which ignores proxy-url.
const playbook = `
- hosts: localhost
  gather_facts: false
  vars: {ansible_python_interpreter: "{{ ansible_playbook_python }}", mode: "{{ lookup('env', 'MODE') }}"}
  tasks:
  - kubernetes.core.k8s: {definition: {apiVersion: v1, kind: ConfigMap, metadata: {name: "task-{{ mode }}", namespace: playbook}}}
  - kubernetes.core.k8s_info: {kind: Pod, namespace: playbook}
    register: pods
  - kubernetes.core.k8s_exec: {namespace: playbook, pod: "{{ pods.resources[0].metadata.name }}", command: hostname}
    register: executed
  - kubernetes.core.helm: {name: "chart-{{ mode }}", chart_ref: "{{ playbook_dir }}/chart", release_namespace: playbook}
  - ansible.builtin.uri: {url: "http://127.0.0.1:44134", return_content: true}
    register: forwarded
  - ansible.builtin.fail: {msg: "exec said {{ executed.stdout | trim }}, the forward said {{ forwarded.content | trim }}"}
`

func TestPlaybookRunsUnchangedAndLeavesNothingWhenItFails(t *testing.T) {
	tunnelNamespace(t, "playbook", 1, "{apiVersion: v1, kind: Pod, metadata: {name: tiller, labels: {app: helm, name: tiller}}, spec: SERVING}")
	user, dir := withClients(t), t.TempDir()
	expect.OK(t, user.Feeding(playbook).Script(t.Context(), `cd "$1"; cat >site.yml; mkdir -p chart/templates
		echo '{apiVersion: v2, name: chart, version: 1.0.0}' >chart/Chart.yaml
		echo '{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}"}}' >chart/templates/map.yaml`, dir))
	for _, mode := range []string{"proxy", "port"} {
		expect.Exit(t, user.With("MODE="+mode).Run(t.Context(), "kubectl", "bastion", "run", "--mode", mode,
			"-L", "44134:playbook/selector/app=helm,name=tiller:8080", "--", "ansible-playbook", dir+"/site.yml"),
			2, "exec said tiller, the forward said tiller")
		admin(t, "get", "configmaps", "-n", "playbook", "task-"+mode, "chart-"+mode)
		// An earlier test's serve has left its lock file, which is meant to stay.
		const left = "ss -Hltn sport = 44134; find .local/state/belay/scopes -mindepth 1 ! -name 'serve-*.held'"
		expect.Equal(t, expect.OK(t, user.Script(t.Context(), left)), "")
	}
}
