//go:build lab

package lab_test

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	labs "github.com/kubectl-belay/belay/test/internal/lab"
	"github.com/kubectl-belay/belay/test/internal/pki"
	"github.com/kubectl-belay/belay/test/internal/programs"
	"github.com/kubectl-belay/belay/test/internal/shell"
	"github.com/kubectl-belay/belay/test/internal/transcript"
	"github.com/kubectl-belay/belay/test/internal/workload"
)

const teardownRole = "docs/guides/teardown-role.yaml"

// Each command of each guide is typed on the workstation's terminal, and must print what the guide shows.
func TestGuidesShowWhatTheirCommandsPrint(t *testing.T) {
	onlyInFull(t, "it repeats what other tests prove")
	paths, err := filepath.Glob("../../docs/guides/*.md")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no guides: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".md"), func(t *testing.T) {
			steps, err := transcript.Parse(readFile(t, path))
			expect.NoError(t, err)
			withWorkers(t)
			awaitOneAPIServer(t)
			asNewReader(t)
			follow(t, steps)
		})
	}
}

// awaitOneAPIServer is needed because the cluster lists a control plane for a while after it has been removed.
func awaitOneAPIServer(t *testing.T) {
	const check = `[ "$(kubectl get endpointslice kubernetes -o 'jsonpath={.endpoints[*].addresses[*]}')" = 10.201.0.11 ]`
	expect.Eventually(t, func() error { return lab.On("cp1").Script(t.Context(), check).Err() })
}

// asNewReader leaves the administrator's kubeconfig with no saved bastion, and the same again afterwards.
func asNewReader(t *testing.T) {
	reset := func(ctx context.Context) {
		if conf := lab.On("cp1").Run(ctx, "cat", "/etc/kubernetes/admin.conf"); conf.Code == 0 {
			expect.NoError(t, lab.WriteFile(".kube/config", conf.Stdout))
		}
		expect.OK(t, lab.Workstation.Script(ctx, "rm -rf .krew bin/kubectl-krew backups docs team *.kubeconfig old-nodes.yaml rebuild.sh"))
	}
	reset(t.Context())
	t.Cleanup(func() { reset(context.WithoutCancel(t.Context())) })
}

func follow(t *testing.T, steps []transcript.Step) {
	var seen strings.Builder
	for _, step := range steps {
		if step.Arrange != "" {
			arrange(t, step.Arrange)
			continue
		}
		command := step.Typed(seen.String())
		result := typeCommand(t, command, step)
		output := strings.ReplaceAll(strings.ReplaceAll(result.Output, "\r", ""), lab.Home, "/home/you")
		seen.WriteString(output)
		t.Logf("\n$ %s\n%s", command, output)
		if failed := result.Code != 0; failed != step.Fails() {
			t.Fatalf("the guide does not expect it to exit %d", result.Code)
		}
		if !step.Matches(output) {
			t.Errorf("the guide shows:\n%s", strings.Join(step.Shown, "\n"))
		}
	}
}

// typeCommand uses a dumb terminal, which has prompts, and neither colour nor lines that are drawn over.
func typeCommand(t *testing.T, command string, step transcript.Step) shell.Result {
	if strings.HasPrefix(command, "make ") {
		// The workstation cannot fetch or build, so this machine installs into its home.
		krew := filepath.Join(lab.Home, ".krew")
		clone := shell.Shell{Dir: programs.Root()}
		return clone.With("KREW_ROOT="+krew, "PATH="+krew+"/bin:"+os.Getenv("PATH"), "MAKEFLAGS=--no-print-directory").
			Script(t.Context(), command)
	}
	terminal := lab.Workstation.OnTerminal(t.Context(), "env", "TERM=dumb", "KREW_NO_UPGRADE_CHECK=1", "bash", "-c", command)
	if after, keys := step.Keys(); keys != "" {
		expect.Output(t, terminal.Output, regexp.QuoteMeta(after))
		terminal.Type(keys)
	}
	return terminal.Wait()
}

// arrange does what a guide's <!-- test: WORDS --> names.
func arrange(t *testing.T, words string) {
	if host, isJoin := strings.CutPrefix(words, "join "); isJoin {
		join(t, host)
		return
	}
	arrangement, isKnown := arrangements[words]
	if !isKnown {
		t.Fatalf("the test cannot arrange %q", words)
	}
	arrangement(t)
}

var arrangements = map[string]func(*testing.T){
	"a saved bastion": saveBastion,
	"krew, with its index": func(t *testing.T) {
		bin, err := programs.Install(t.Context(), "krew")
		expect.NoError(t, err)
		onWorkstation(t, `ln -s "$1/krew" bin/kubectl-krew; mkdir -p .krew/index/default/.git`, bin)
	},
	"a Service named site": func(t *testing.T) {
		apply(t, "{apiVersion: v1, kind: Service, metadata: {name: site}, spec: {selector: {app: site}, ports: [{port: 80}]}}\n"+
			workload.Controller("Deployment", "site", "", `containers: [{name: main, image: "lab.internal/busybox:1", `+
				`readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 1}, `+
				`command: [sh, -c, "mkdir /www; echo hello >/www/index.html; httpd -h /www; trap exit TERM; sleep 2147483647 & wait"]}]`))
		admin(t, "rollout", "status", "--timeout", "3m", "deployment/site")
	},
	"a kubeconfig from before a rebuild": func(t *testing.T) {
		staleKubeconfig(t, ".kube/config")
		saveBastion(t)
	},
	"a kubeconfig that was pasted with its code fence": func(t *testing.T) {
		expect.NoError(t, lab.WriteFile("pasted.kubeconfig", "```yaml\n"+onWorkstation(t, "cat .kube/config")+"\n```\n"))
	},
	"a colleague's kubeconfig from before a rebuild": func(t *testing.T) {
		ca := pki.NewCA("kubernetes")
		viewer := pki.Kubeconfig(labs.Server, ca, ca.Issue(pki.Request{Name: "sam", Groups: []string{"viewers"}}))
		onWorkstation(t, "mkdir team")
		expect.NoError(t, lab.WriteFile("team/sam.yaml", strings.ReplaceAll(viewer, "kubernetes-admin@kubernetes", "prod")))
	},
	"the role's file": func(t *testing.T) {
		on(t, "cp1", "kubectl delete clusterrole,clusterrolebinding,role,rolebinding -n kube-system belay-teardown --ignore-not-found")
		onWorkstation(t, `install -D "$1/$2" "$2"`, programs.Root(), teardownRole)
	},
	"a user who has only the role": func(t *testing.T) {
		expect.OK(t, lab.Apply(t.Context(), readFile(t, "../../"+teardownRole)))
		expect.NoError(t, lab.WriteFile(".kube/config", on(t, "cp1", "kubeadm kubeconfig user --client-name jo --org teardown")))
		saveBastion(t)
		expect.Exit(t, kubectl(t, "bastion", "auth", "can-i", "get", "secrets"), 1, "no")
	},
	"a database with a local volume, and a bare pod": func(t *testing.T) {
		afterwards(t, "node1", removeData)
		on(t, "node1", "mkdir -p /var/data")
		expect.OK(t, lab.Apply(t.Context(), workload.Debug()+localVolume("data", "/var/data")+workload.Controller("StatefulSet", "db", "",
			"volumes: [{name: d, persistentVolumeClaim: {claimName: data}}], containers: ["+workload.Idle("volumeMounts: [{name: d, mountPath: /data}]")+"]")))
		on(t, "cp1", "kubectl rollout status --timeout 3m statefulset/db; kubectl wait --timeout 3m --for condition=Ready pod/debug")
	},
	"an app with one replica, on workers of the pool web": func(t *testing.T) {
		admin(t, "label", "--overwrite", "node", "node1", "node2", "pool=web")
		afterwards(t, "cp1", "kubectl label node node1 node2 pool-")
		expect.OK(t, lab.Apply(t.Context(),
			workload.Controller("Deployment", "shop", "", workload.Preferring("node1")+", containers: ["+workload.Idle()+"]")))
		admin(t, "rollout", "status", "--timeout", "3m", "deployment/shop")
	},
	"that script, with what the lab needs": writeRebuildScript,
	"a new install, which leaves the kubeconfig alone": func(t *testing.T) {
		onWorkstation(t, "cp .kube/config kept.kubeconfig")
		install(t)
		onWorkstation(t, "mv kept.kubeconfig .kube/config")
	},
}

func saveBastion(t *testing.T) { expect.OK(t, kubectl(t, "bastion", "set", "bastion")) }

// writeRebuildScript takes the guide's own script. The lab's kernel fails a check of kubeadm's, and its pod network
// has no DaemonSet.
func writeRebuildScript(t *testing.T) {
	_, script, _ := strings.Cut(readFile(t, "../../docs/guides/reboot-or-replace.md"), "```sh\n")
	script, _, _ = strings.Cut(script, "```")
	for _, node := range []string{"node1", "node2"} {
		expect.OK(t, lab.On(node).Run(t.Context(), "cp", "/etc/cni/net.d/10-lab.conflist", "/var/tmp/"))
	}
	const forTheLab = "sudo install -D -t /etc/cni/net.d /var/tmp/10-lab.conflist && " +
		"sudo $join --ignore-preflight-errors=SystemVerification"
	expect.NoError(t, lab.WriteFile("rebuild.sh", strings.Replace(script, "sudo $join", forTheLab, 1)))
	onWorkstation(t, "chmod +x rebuild.sh")
}
