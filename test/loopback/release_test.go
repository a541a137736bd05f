//go:build loopback

package loopback

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/programs"
)

// These tests take every core while they build, so only their parts run in parallel.

var allPlatforms = []string{"linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64", "windows_amd64", "windows_arm64"}

func TestReleaseInstallsUpgradesAndUninstallsWithKrew(t *testing.T) {
	onlyInFullRun(t)
	source := newCheckout(t)
	dist := source.Dir + "/dist/release"
	server := httptest.NewServer(http.FileServer(http.Dir(dist)))
	defer server.Close()

	source.sh(`echo >>Makefile; make release-snapshot "DOWNLOAD_URL=$1"`, server.URL)
	committed := source.sh("git show --no-patch --format=%ct")
	snapshot := "v0.0.1-snapshot." + committed
	expect.Equal(t, strings.Count(source.checksums(), "\n"), 2*len(plugins)*len(allPlatforms))
	source.sh("cd dist/release; shasum -a 256 --check checksums.txt")
	krew := krewOnPath(t)
	eachPlugin(t, "snapshot", func(u *user, p plugin) {
		for _, platform := range allPlatforms {
			expectArchive(u.t, p, dist+"/kubectl-"+p.name+"_"+snapshot+"_"+platform, platform, committed)
		}
		expect.OK(u.t, u.onlyWith(krew).sh(`validate-krew-manifest -manifest "$1"`, dist+"/index/plugins/"+p.name+".yaml"), "installed fine")
	})

	roots, first := t.TempDir(), source.commit()
	withKrew := func(u *user, p plugin) *user {
		root := roots + "/" + p.name
		return u.onlyWith(root+"/bin:"+krew).with("KREW_ROOT="+root, "KREW_NO_UPGRADE_CHECK=1")
	}
	eachPlugin(t, "install", func(u *user, p plugin) {
		u = withKrew(u, p)
		expect.OK(u.t, u.kubectl("krew", "index", "add", "belay", dist+"/index"))
		expect.OK(u.t, u.kubectl("krew", "install", "belay/"+p.name), "kubectl "+p.name+" completion install")
		expect.Equal(u.t, expect.OK(u.t, u.sh(`ls "$KREW_ROOT/bin"`)), p.program())
		p.expectVersion(u, snapshot+" (commit "+first+"-dirty)")
		p.expectInstalledNotices(u, roots+"/"+p.name)
		p.doMainJob(u)
	})

	source.sh(`git commit --quiet --all --message second; git tag v0.1.0-rc.1; git tag v0.1.0
		make release "PLATFORMS=$1" "DOWNLOAD_URL=$2"`, thisPlatform, server.URL)
	second := source.commit()
	eachPlugin(t, "upgrade", func(u *user, p plugin) {
		u = withKrew(u, p)
		expect.OK(u.t, u.kubectl("krew", "upgrade"), "Upgraded plugin: belay/"+p.name)
		p.expectVersion(u, "v0.1.0 (commit "+second+")")
		p.doMainJob(u)

		expect.OK(u.t, u.kubectl("krew", "uninstall", p.name))
		expect.Equal(u.t, expect.OK(u.t, u.sh(`cd "$KREW_ROOT"; find bin store receipts -mindepth 1`)), "")
		expect.Exit(u.t, u.kubectl(p.name), 1, "unknown command")
	})

	// `make krew-install` has no goreleaser, and must still make the same program under the same name.
	folder := t.TempDir()
	archive := filepath.Base(source.clone().sh(`krew/package kubeconfig-audit "$1"`, folder))
	for _, file := range []string{"kubectl-kubeconfig_audit", noticesFile} {
		source.sh(`tar -xzOf "dist/release/$2" "$3" | cmp - "$1/kubeconfig-audit/$3"`, folder, archive, file)
	}
	expect.Contains(t, source.sh(`cat "$1/kubeconfig-audit.yaml"`, folder), "uri: https://"+modulePath+"/releases/download/v0.1.0/"+archive)
}

func TestTwoBuildsOfACommitAreTheSame(t *testing.T) {
	onlyInFullRun(t)
	source, worktree := newCheckout(t), checkoutIn(t, t.TempDir())
	source.sh(`git tag v1.0.0; umask 077; git worktree add --quiet --detach "$1"`, worktree.Dir)
	source.sh(`make release "PLATFORMS=$1"`, thisPlatform)
	worktree.sh(`umask 077; TZ=Asia/Tokyo GOFLAGS=-tags=other CGO_ENABLED=1 make release "PLATFORMS=$1"`, thisPlatform)
	expect.Contains(t, source.checksums(), "_v1.0.0_")
	expect.Equal(t, worktree.checksums(), source.checksums())
}

func TestBadReleaseIsRefusedBeforeItIsBuilt(t *testing.T) {
	onlyInFullRun(t)
	t.Parallel()
	source := newCheckout(t)
	for line, cause := range map[string]string{
		"make release-snapshot PLATFORMS=plan9_386":                                "unknown platform plan9_386: choose from " + strings.Join(allPlatforms, " "),
		"make release-snapshot 'DOWNLOAD_URL=http://127.0.0.1/a; touch ran'":       "DOWNLOAD_URL must be",
		"make release PLATFORMS=" + thisPlatform:                                   "doesn't contain any tags",
		"KREW_ROOT=dist/krew make krew-install PLUGINS=absent":                     "there is no plugin named absent",
		"cp -R . ../edited; cd ../edited; git tag v1.0.0; touch new; make release": "dirty state",
	} {
		expect.Exit(t, source.Script(t.Context(), line), 2, cause)
	}
}

// eachPlugin gives each plugin a new user, and ends the test if any fails.
func eachPlugin(t *testing.T, step string, test func(*user, plugin)) {
	passed := t.Run(step, func(t *testing.T) {
		for _, p := range plugins {
			t.Run(p.name, func(t *testing.T) { test(newUser(t), p) })
		}
	})
	if !passed {
		t.FailNow()
	}
}

// krewOnPath gives the folders that hold `kubectl krew` and validate-krew-manifest.
func krewOnPath(t *testing.T) string {
	krew, err := programs.Install(t.Context(), "krew")
	expect.NoError(t, err)
	validator, err := programs.Install(t.Context(), "krew-validator")
	expect.NoError(t, err)
	dir := t.TempDir()
	expect.NoError(t, os.Symlink(krew+"/krew", dir+"/kubectl-krew"))
	return dir + ":" + validator
}
