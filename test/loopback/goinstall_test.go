//go:build loopback

package loopback

import (
	"os"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
)

func TestGoInstallOutlivesItsClone(t *testing.T) {
	onlyInFullRun(t)
	source, bin := newCheckout(t), t.TempDir()
	clone := source.clone()
	clone.sh(`GOBIN=$1 go install ./cmd/...`, bin)
	commit := clone.commit()
	version := "v0.0.0-" + clone.sh("TZ=UTC git show --no-patch --format=%cd --date=format-local:%Y%m%d%H%M%S") + "-" + commit
	expect.NoError(t, os.RemoveAll(clone.Dir))
	expect.NoError(t, os.RemoveAll(source.Dir))

	eachPlugin(t, "installed", func(u *user, p plugin) {
		u = u.onlyWith(bin)
		p.expectVersion(u, version+" (commit "+commit+")")
		p.doMainJob(u)
	})
}

// The module proxy is a folder, and the dependencies come from this machine's module cache.
func TestGoInstallOfAPublishedModuleNamesIt(t *testing.T) {
	onlyInFullRun(t)
	source, work := newCheckout(t), t.TempDir()
	commit := source.commit()
	for version, origin := range map[string]string{"v1.2.3": "(module h1:", "v1.2.4-0.20260102030405-" + commit: "(commit " + commit + ")"} {
		source.sh(`work=$1 module=$2 version=$3
			versions=$work/proxy/$module/@v
			mkdir -p "$versions"
			echo "$version" >"$versions/list"
			echo "{\"Version\": \"$version\"}" >"$versions/$version.info"
			cp go.mod "$versions/$version.mod"
			# A proxy leaves out the folders that are modules of their own.
			nested=$(git ls-files '*/go.mod' | sed 's|^|:!|; s|/go.mod$||')
			git archive --prefix "$module@$version/" --output "$versions/$version.zip" HEAD -- . $nested
			go mod download
			export GOPROXY="file://$work/proxy,file://$(go env GOMODCACHE)/cache/download" GOSUMDB=off
			cd "$work"
			GOMODCACHE=$work/modules GOBIN=$work/bin go install -modcacherw "$module/cmd/...@$version"`, work, modulePath, version)
		eachPlugin(t, version, func(u *user, p plugin) {
			expect.OK(u.t, u.onlyWith(work+"/bin").kubectl(p.name, "--version"), "kubectl "+p.name+" "+version+" "+origin)
		})
	}
}

func TestVersionAfterTheDashIsTheCommandsOwn(t *testing.T) {
	u := newUser(t).with("KUBECTL_BASTION=bastion")
	expect.OK(t, u.kubectl("bastion", "--", "version"), "Server Version: v1.")
	expect.Equal(t, expect.OK(t, u.kubectl("bastion", "run", "--", "sh", "-c", `echo "$1"`, "sh", "--version")), "--version")
	expect.Exit(t, u.kubectl("bastion", "--", "--version"), 1, "unknown flag: --version")
}
