//go:build loopback

package loopback

import (
	"crypto/rand"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/pki"
	"github.com/kubectl-belay/belay/test/internal/programs"
	"github.com/kubectl-belay/belay/test/internal/shell"
)

const (
	modulePath   = "github.com/kubectl-belay/belay"
	thisPlatform = runtime.GOOS + "_" + runtime.GOARCH
)

// checkout is a repository of a test's own, so that the test can tag it and write into it.
type checkout struct {
	shell.Shell
	t *testing.T
}

// newCheckout commits the source as it is on disk. The repository has no tag and no remote.
func newCheckout(t *testing.T) checkout {
	c := checkoutIn(t, t.TempDir())
	c.sh(`here=$PWD; mkdir test; cd "$1"
		cp -R .gitignore .goreleaser.yaml LICENSE Makefile go.mod go.sum cmd internal krew pkg plugins "$here"
		cp -R test/tools "$here/test"
		cd "$here"; git init --quiet; git add .; git commit --quiet --message first`, programs.Root())
	return c
}

func checkoutIn(t *testing.T, dir string) checkout {
	// A git hook that runs the tests names its own repository in these.
	withoutRepository := []string{"env", "-u", "GIT_DIR", "-u", "GIT_WORK_TREE", "-u", "GIT_INDEX_FILE"}
	return checkout{t: t, Shell: shell.Shell{Dir: dir, Prefix: withoutRepository}.With(
		"GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com",
		// Go's default stamping, and a release's settings, so that the build cache is shared.
		"GOFLAGS=-trimpath", "CGO_ENABLED=0",
	)}
}

func (c checkout) clone() checkout {
	clone := checkoutIn(c.t, c.t.TempDir())
	clone.sh(`git clone --quiet "file://$1" .`, c.Dir)
	return clone
}

// sh gives the script's output. It has no deadline but the test's: six cold cross builds take long.
func (c checkout) sh(script string, args ...string) string {
	c.t.Helper()
	output, err := c.Command(c.t.Context(), append([]string{"sh", "-ec", script, "sh"}, args...)...).CombinedOutput()
	if err != nil {
		c.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (c checkout) commit() string { return c.sh("git rev-parse HEAD")[:12] }

func (c checkout) checksums() string {
	content, err := os.ReadFile(c.Dir + "/dist/release/checksums.txt")
	expect.NoError(c.t, err)
	return string(content)
}

func isFullRun() bool { return os.Getenv("BELAY_TEST_FULL") != "" }

// onlyInFullRun is for the tests of packaging, which build the plugins again and again.
func onlyInFullRun(t *testing.T) {
	if !isFullRun() {
		t.Skip("make test-full runs this")
	}
}

func (p plugin) program() string { return "kubectl-" + strings.ReplaceAll(p.name, "-", "_") }

// onlyWith leaves the user no plugins but those in dir.
func (u *user) onlyWith(dir string) *user {
	return u.with("PATH=" + dir + ":" + toolsBin + ":/usr/bin:/bin")
}

func (p plugin) expectVersion(u *user, version string) {
	u.t.Helper()
	expect.Equal(u.t, expect.OK(u.t, u.kubectl(p.name, "--version")), "kubectl "+p.name+" "+version)
}

// doMainJob does what the plugin is for, through the user's bastion.
func (p plugin) doMainJob(u *user) {
	t := u.t
	t.Helper()
	switch p.name {
	case "bastion":
		expect.Equal(t, expect.OK(t, u.kubectl("bastion", "--via", "bastion", "--", "get", "namespace", "default", "-o", "name")), "namespace/default")
	case "kubeconfig-audit":
		expect.OK(t, u.kubectl(p.name, "--via", "bastion"), currentContext)
		u.expectFixAndUndo("bastion")
	case "teardown":
		name := "installed-" + strings.ToLower(rand.Text())
		u.create(node(name, "", "", ""))
		expect.OK(t, u.teardown(name, "--via", "bastion"), name+" is out of the cluster")
		expect.Exit(t, u.kubectl("get", "node", name), 1, "NotFound")
	default:
		t.Fatalf("%s has no main job", p.name)
	}
	expect.Equal(t, u.loginsTo(u.bastion, api.Address) > 0, true)
}

// expectFixAndUndo has the audit find that a file is an earlier cluster's, mend it, and put it back.
func (u *user) expectFixAndUndo(via string) {
	t := u.t
	t.Helper()
	stale := pki.FromEarlierCluster(api.URL())
	u.write("old", stale)
	u.write("fresh", adminKubeconfig())
	expect.Exit(t, u.audit("--via", via, "old"), 1, "ca-mismatch")
	expect.OK(t, u.audit("fix", "old", "--via", via, "--from", "fresh", "--yes"))
	expect.Equal(t, u.kubectlWorks("--kubeconfig", "old"), true)
	expect.OK(t, u.audit("undo", "old", "--yes"))
	expect.Equal(t, u.read("old"), stale)
}
