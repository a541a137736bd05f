// Package usage tests the plugins' help and their answers to a mistaken command line. The scripts are in testdata.
package usage

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kubectl-belay/belay/plugins/bastion"
	"github.com/kubectl-belay/belay/plugins/kubeconfigaudit"
	"github.com/kubectl-belay/belay/plugins/teardown"
)

func TestMain(m *testing.M) {
	asProgram := func(main func([]string) int) func() {
		return func() { os.Exit(main(os.Args[1:])) } //nolint:forbidigo // this is the plugin's main
	}
	testscript.Main(m, map[string]func(){
		"bastion":          asProgram(bastion.Main),
		"kubeconfig-audit": asProgram(kubeconfigaudit.Main),
		"teardown":         asProgram(teardown.Main),
	})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("USERPROFILE", env.WorkDir)
			env.Setenv("GORACE", "halt_on_error=1 atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"refused": refused, "helppages": helpPages},
	})
}

var errorForm = regexp.MustCompile(`\Aerror: .+\nhint: .+\n\z`)

// refused STATUS PLUGIN ARGS... expects the form that every error has: no result, one line, and a hint.
func refused(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: refused STATUS PLUGIN ARGS...")
	}
	err := ts.Exec(args[1], args[2:]...)
	exit, exited := errors.AsType[*exec.ExitError](err)
	if !exited || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("want exit status %s, got %v", args[0], err)
	}
	if ts.ReadFile("stdout") != "" || !errorForm.MatchString(ts.ReadFile("stderr")) {
		ts.Fatalf("want only one error line and one hint, on stderr")
	}
}

var (
	commandSection = regexp.MustCompile(`(?m)^Commands:\n(?:.+\n)+`)
	listedCommand  = regexp.MustCompile(`(?m)^  (\S+)`)
)

// helpPages PLUGIN checks the form of the plugin's help, and of every command that it lists. It prints their names.
func helpPages(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 1 {
		ts.Fatalf("usage: helppages PLUGIN")
	}
	commands := args
	for i := 0; i < len(commands); i++ {
		words := strings.Fields(commands[i] + " --help")
		ts.Check(ts.Exec(words[0], words[1:]...))
		page := ts.ReadFile("stdout")
		checkHelpPage(ts, "kubectl "+commands[i], page)
		for _, listed := range listedCommand.FindAllStringSubmatch(commandSection.FindString(page), -1) {
			commands = append(commands, commands[i]+" "+listed[1])
		}
	}
	_, err := ts.Stdout().Write([]byte(strings.Join(commands, "\n") + "\n"))
	ts.Check(err)
}

func checkHelpPage(ts *testscript.TestScript, command, page string) {
	for _, wanted := range []string{"Usage:\n  " + command, "Examples:\n  " + command, "-h, --help"} {
		if !strings.Contains(page, wanted) {
			ts.Fatalf("%s --help lacks %q", command, wanted)
		}
	}
	for _, unwanted := range []string{"kubectl-", "--as-uid", "`", "\x1b", "\t", " \n"} {
		if strings.Contains(page, unwanted) {
			ts.Fatalf("%s --help has %q", command, unwanted)
		}
	}
	for line := range strings.SplitSeq(page, "\n") {
		if utf8.RuneCountInString(line) > 80 {
			ts.Fatalf("%s --help is wider than 80 columns: %s", command, line)
		}
	}
}
