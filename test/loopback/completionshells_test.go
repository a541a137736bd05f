//go:build loopback

package loopback

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/programs"
)

// Each shell loads kubectl's completion as `kubectl completion --help` says. Ctrl-T then stands in for Enter: it writes the
// line as Tab has left it into ~/lines, between brackets, and runs nothing.
var shellSettings = map[string]struct{ file, text string }{
	"zsh": {".zshrc", `autoload -Uz compinit; compinit -u
source <(kubectl completion zsh)
record() { print -r -- "[$BUFFER]" >>~/lines; BUFFER= }
zle -N record; bindkey -e; bindkey '^T' record
PS1='ready> '
`},
	"fish": {".config/fish/config.fish", `kubectl completion fish | source
function record; echo "["(commandline)"]" >>~/lines; commandline ''; end
bind ctrl-t record
function fish_prompt; echo 'ready> '; end
set fish_autosuggestion_enabled 0
`},
}

func TestTabCompletesInRealShells(t *testing.T) {
	onlyInFullRun(t)
	bin, err := programs.Install(t.Context(), "shells")
	expect.NoError(t, err)
	for name, settings := range shellSettings {
		t.Run(name, func(t *testing.T) {
			// fish would wait for a real terminal's answers to its questions.
			u := tabUser(newUser(t)).with("fish_features=no-query-term")
			u.write(settings.file, settings.text)
			u.write(".local/share/fish/generated_completions/none", "") // or fish reads every man page
			u.write(".cache/fish/generated_completions/none", "")
			u.write("stale.conf", strings.ReplaceAll(adminKubeconfig(), currentContext, "'my lab; touch ran'"))
			u.write("lines", "")
			worker := name + "-worker"
			u.create(node(worker, name+": old", "unschedulable: true,", ""))
			expect.OK(t, u.kubectl("bastion", "set", "bastion"))

			terminal := u.OnTerminal(t.Context(), bin+"/"+name, "-i")
			expect.Output(t, terminal.Output, "ready> ")
			lines := u.Start(t.Context(), "tail", "-f", "-n", "+1", "lines")
			count := 0
			for typed, added := range map[string]string{
				"bastion unse":                            "t ",
				"bastion run --flat":                      "ten ",
				"bastion --via bast":                      "ion ",
				"bastion --mode=pr":                       "oxy ",
				"bastion -L sv":                           "c/",
				"bastion -- get nodes " + name + "-w":     "orker ",
				"kubeconfig-audit --fail-on exp":          "iring ",
				"kubeconfig-audit fix --from stal":        "e.conf ",
				"kubeconfig-audit stale.conf --context m": `y\ lab\;\ touch\ ran `,
				"teardown node " + name + "-w":            "orker ",
				"teardown node -l " + name + "=o":         "ld ",
				"teardown node --allow no-capacity,nod":   "e-unfenced ",
				"teardown node a b --ssh-host b=bast":     "ion ",
				"teardown host a --confirm stal":          "",
			} {
				terminal.Type("kubectl " + typed + "\t\x14")
				got := expect.Output(t, lines.Output, fmt.Sprintf(`^(?:.*\n){%d}(.*)\n`, count))[1]
				count++
				if want := "[kubectl " + typed + added + "]"; got != want {
					t.Errorf("got %s, want %s", got, want)
				}
			}
			terminal.Type("exit\r")
			terminal.Wait()
			expect.Equal(t, regexp.MustCompile(`(?m)^ran$`).MatchString(expect.OK(t, u.sh("ls"))), false)
			expect.Equal(t, u.loginsTo(u.bastion, api.Address) > 0, true)
		})
	}
}
