//go:build loopback

package loopback

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/shell"
)

// The directives with which kubectl's answer ends.
const (
	withFiles   = ":0"
	noFiles     = ":4"
	unfinished  = ":6"
	onlyFolders = ":16"
)

// tabUser has set completion up in ~/bin. Only a test of the time limit has one that can run out.
func tabUser(u *user) *user {
	expect.OK(u.t, u.sh("mkdir bin tmp"))
	u = u.with("PATH="+u.path("bin")+":"+pluginsBin+":"+toolsBin+":/usr/bin:/bin", "TMPDIR="+u.path("tmp"), "BELAY_COMPLETION_TIMEOUT="+shell.Patience.String())
	expect.OK(u.t, u.sh(`for plugin in "$1"/kubectl-*; do "$plugin" completion install --dir bin; done`, pluginsBin))
	return u
}

// tabLine is what the shell runs when Tab is pressed at the end of "kubectl LINE".
func tabLine(line string) []string {
	return append([]string{"kubectl", "__completeNoDesc"}, strings.Split(line, " ")...)
}

// offered leaves out the lines that kubectl itself writes to stderr.
func offered(output string) []string {
	return slices.DeleteFunc(strings.Split(strings.TrimSpace(strings.ReplaceAll(output, "\r\n", "\n")), "\n"), func(line string) bool {
		return strings.HasPrefix(line, "[Debug] ") || strings.HasPrefix(line, "Completion ended with directive")
	})
}

func (u *user) tab(line string) []string {
	u.t.Helper()
	return offered(expect.Exit(u.t, u.Run(u.t.Context(), tabLine(line)...), 0).Output)
}

// expectTabs takes each answer as words with spaces between them.
func (u *user) expectTabs(answers map[string]string) {
	u.t.Helper()
	for line, want := range answers {
		if got := strings.Join(u.tab(line), " "); got != want {
			u.t.Errorf("kubectl %s<Tab>\n got %q\nwant %q", line, got, want)
		}
	}
}

func TestCommandsFlagsAndValuesComplete(t *testing.T) {
	u := tabUser(newUser(t))
	u.write("other", strings.ReplaceAll(adminKubeconfig(), "kubernetes", "other"))
	u.expectTabs(map[string]string{
		"bastion c":                               "check completion certificate cluster-info config cordon cp create :4",
		"bastion completion ":                     "install uninstall :4",
		"bastion completion install --dir ":       onlyFolders,
		"bastion run --fl":                        "--flatten :4",
		"bastion --mode ":                         "port proxy :4",
		"bastion check -o=j":                      "json :4",
		"bastion check ":                          noFiles,
		"bastion --ssh-identity ":                 withFiles,
		"bastion --context ":                      currentContext + " :4",
		"bastion list --kubeconfig other --user ": "other-admin :4",
		"bastion run -- ssh-keyg":                 "ssh-keygen :4",
		"bastion run -- helm ":                    withFiles,
		"kubeconfig-audit pr":                     "prune :0",
		"kubeconfig-audit --fail-on ":             "error expiring never warning :4",
		"kubeconfig-audit fix other --context ":   "other-admin@other :4",
		"kubeconfig-audit fix --from ":            withFiles,
		"kubeconfig-audit undo other ":            noFiles,
		"teardown node --no-such-flag ":           noFiles,
		"teardown v":                              "verify :4",
		"teardown node --allow no-capacity,no":    "no-capacity,node-unfenced :4",
		"teardown node --timeout ":                noFiles,
		"teardown host a --confirm ":              noFiles,
	})
	expect.Contains(t, expect.OK(t, u.kubectl("__complete", "bastion", "--ssh-con")), "--ssh-config\tAn ssh_config FILE in place of yours\n")
}

func TestSSHAliasesComplete(t *testing.T) {
	u := tabUser(newUser(t))
	u.sshConfig("Include conf.d/*", "Host gate gate-* !gate2 gate? # gateway", `host="gate3"`)
	u.write(".ssh/conf.d/work", "Include ~/more\nHost gate4\n")
	u.write("more", "Host gate5\r\nMatch host gate6\n")
	u.write("alone", "Host gate7\nInclude "+u.path("alone"))
	u.expectTabs(map[string]string{
		"bastion --via g":                       "gate gate3 gate4 gate5 :4",
		"bastion set non":                       "none :4",
		"bastion -J gate,gate4,g":               "gate,gate4,gate3 gate,gate4,gate5 :4",
		"bastion --ssh-config alone --via ":     "gate7 none :4",
		"kubeconfig-audit fix --from-host bas":  "bastion :4",
		"teardown verify ops@bas":               "ops@bastion :4",
		"teardown node a b --ssh-host ":         "a= b= :6",
		"teardown node a b --ssh-host b=bastio": "b=bastion :4",
	})
}

func TestCompletionsStayText(t *testing.T) {
	u := tabUser(newUser(t))
	var e entries
	for _, name := range []string{`"a\e[2J\u202eb"`, `"c\n:0"`, `"$(touch ran)"`} {
		e.context(name, "cluster", "user")
	}
	u.write(".kube/config", e.file("none"))
	expect.Equal(t, u.tab("bastion --context "), []string{"a[2Jb", "c :0", noFiles})
	expect.Lacks(t, strings.Join(u.tab("bastion -- --context "), " "), "\x1b", "\u202e", "$(")
}

func TestNamesCompleteThroughTheBastion(t *testing.T) {
	u := tabUser(newUser(t))
	expect.OK(t, u.sh("kubectl create namespace tab-shop; kubectl -n tab-shop create service clusterip db --clusterip None"))
	u.create(node("tab-1", "tab: old", "unschedulable: true,", ""), node("tab-2", "tab: new", "unschedulable: true,", ""))
	u.write("other", strings.ReplaceAll(adminKubeconfig(), "kubernetes", "other"))
	expect.OK(t, u.sh("kubectl bastion set bastion; kubectl bastion set bastion --kubeconfig other"))
	answers := map[string]string{
		"teardown node tab-":                    "tab-1 tab-2 :4",
		"teardown node tab-1 tab-":              "tab-2 :4",
		"teardown node -l tab=":                 "tab=new tab=old :4",
		"bastion -n tab-":                       "tab-shop :4",
		"bastion run -L DB=5432:tab-shop/svc/":  "DB=5432:tab-shop/svc/db: :6",
		"bastion -- get nodes tab-":             "tab-1 tab-2 :4",
		"bastion -- get svc -n tab-":            "tab-shop :4",
		"bastion -n tab-shop -- get svc ":       "db :4",
		"bastion run -- kubectl get nodes tab-": "tab-1 tab-2 :4",
		"bastion -- --kubeconfig other --context other-admin@other cordon tab-": "tab-1 tab-2 :4",
		"bastion -- teardown node tab-":                                         "tab-1 tab-2 :4",
	}
	u.expectTabs(answers)
	// These need no cluster, or would go round the tunnel, so they cost no login.
	u.expectTabs(map[string]string{
		"bastion -- rollout und":                               "undo :4",
		"bastion -- get pods --show-l":                         "--show-labels :4",
		"bastion -- get --context ":                            currentContext + " :4",
		"bastion -L sv":                                        "svc/ :6",
		"bastion -- --server " + api.URL() + " get nodes tab-": noFiles,
	})
	expect.Equal(t, u.loginsTo(u.bastion, api.Address), len(answers))
	expect.Equal(t, expect.OK(t, u.sh("find tmp .local -path '*/backups' -prune -o -type f -print")), "")
}

func TestKubectlCompletesWithoutABastionButReachesNoCluster(t *testing.T) {
	u := tabUser(newUser(t))
	u.expectTabs(map[string]string{
		"bastion -- rollout und":                 "undo :4",
		"bastion -- get namespace defa":          noFiles,
		"bastion -J none -- get namespace defau": "default :4",
	})
}

// needLogin are the two ways in which completion connects.
var needLogin = []string{"teardown node --via %s ", "bastion --via %s -- get namespace "}

func TestCompletionNeverAsksAndTrustsNoNewHost(t *testing.T) {
	t.Parallel()
	// Each arranges something that would ask, and gives the bastion.
	for name, arrange := range map[string]func(*user) string{
		"unknown host key": func(u *user) string { return u.startSSHD(u.key.Public).Address + " --ssh-accept-new" },
		"ssh_config accepts new keys": func(u *user) string {
			u.sshConfig("StrictHostKeyChecking accept-new")
			return u.startSSHD(u.key.Public).Address
		},
		"--ssh-config accepts new keys": func(u *user) string {
			u.write("lax", "StrictHostKeyChecking no\n"+u.read(".ssh/config"))
			return u.startSSHD(u.key.Public).Address + " --ssh-config lax"
		},
		"passphrase": func(u *user) string {
			expect.OK(u.t, u.sh("ssh-keygen -q -p -N secret -f .ssh/id_ed25519"))
			return "bastion"
		},
		"ProxyCommand": func(u *user) string {
			u.sshConfig("ProxyCommand sh -c 'echo Code: >/dev/tty && read code </dev/tty'")
			return "bastion"
		},
		"credential plugin": func(u *user) string {
			u.write(".kube/config", withPlugin(adminKubeconfig(), "echo Code: >&2; echo Code: >/dev/tty && read code </dev/tty"))
			return "bastion"
		},
	} {
		t.Run(name, func(t *testing.T) {
			u := tabUser(newUser(t))
			expect.OK(t, u.sh(`printf '#!/bin/sh\ntouch ~/asked; echo secret' >bin/askpass; chmod +x bin/askpass`))
			via, knownHosts := arrange(u), u.read(".ssh/known_hosts")
			for _, line := range needLogin {
				for _, u := range []*user{u, u.with("SSH_ASKPASS="+u.path("bin/askpass"), "SSH_ASKPASS_REQUIRE=force")} {
					expect.Equal(t, offered(u.OnTerminal(t.Context(), tabLine(fmt.Sprintf(line, via))...).Wait().Output), []string{noFiles})
				}
			}
			expect.Equal(t, u.read(".ssh/known_hosts"), knownHosts)
			expect.Lacks(t, expect.OK(t, u.sh("ls")), "asked")
		})
	}
}

// Nothing but completion's own limit can end these waits, so the test needs no clock.
func TestCompletionGivesUpOnASilentBastion(t *testing.T) {
	u := tabUser(newUser(t)).with("BELAY_COMPLETION_TIMEOUT=")
	expect.OK(t, u.sh("mkfifo unwritten"))
	for _, line := range append(slices.Clone(needLogin), "bastion --via %s --kubeconfig unwritten --context ") {
		line = fmt.Sprintf(line, silentAddress(t)+" --ssh-timeout 24h")
		expect.Equal(t, offered(u.OnTerminal(t.Context(), tabLine(line)...).Wait().Output), []string{noFiles})
	}
	expect.Equal(t, expect.OK(t, u.sh("ls -A tmp; find . -path '*/scopes/*'")), "")
}

func TestInterruptedCompletionLeavesNothing(t *testing.T) {
	u := tabUser(newUser(t))
	// The ProxyCommand's child holds the pipe, so the pipe ends only when that child does.
	expect.OK(t, u.sh("mkfifo held"))
	u.sshConfig("ProxyCommand sh -c '(echo started; exec sleep 86400) >~/held & wait'")
	holder := u.Start(t.Context(), "cat", "held")
	tab := u.OnTerminal(t.Context(), tabLine("bastion --via bastion --ssh-timeout 24h -- get namespace ")...)
	expect.Output(t, holder.Output, "started")
	expect.Contains(t, expect.OK(t, u.sh("find tmp")), ".kubeconfig")
	tab.Type("\x03")
	tab.Wait()
	expect.OK(t, holder.Wait())
	expect.Eventually(t, func() error { return os.Remove(u.path("tmp")) })
}
