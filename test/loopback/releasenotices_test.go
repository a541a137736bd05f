//go:build loopback

package loopback

import (
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/shell"
)

const noticesFile = "THIRD_PARTY_NOTICES"

// modulesIn gives "PATH VERSION" for each dependency that the linker recorded, sorted.
func modulesIn(info *buildinfo.BuildInfo) []string {
	var modules []string
	for _, module := range info.Deps {
		modules = append(modules, module.Path+" "+module.Version)
	}
	slices.Sort(modules)
	return modules
}

var noticeTitle = regexp.MustCompile(`(?m)^==== (\S+ v\S+): `)

// expectNotices expects those of Go and of just the modules that are in the program.
func expectNotices(t *testing.T, notices string, info *buildinfo.BuildInfo) {
	var covered []string
	for _, title := range noticeTitle.FindAllStringSubmatch(notices, -1) {
		covered = append(covered, title[1])
	}
	slices.Sort(covered)
	expect.Equal(t, slices.Compact(covered), modulesIn(info))
	goLicence := expect.OK(t, shell.Shell{}.Script(t.Context(), `cat "$(go env GOROOT)/LICENSE"`))
	// A module's NOTICE, and the licence of code that a module has copied, count too.
	expect.Contains(t, notices, "runtime: LICENSE\n\n"+goLicence, ": NOTICE\n", ": third_party/forked/golang/LICENSE\n")
}

func (p plugin) expectInstalledNotices(u *user, krewRoot string) {
	info, err := buildinfo.ReadFile(krewRoot + "/bin/" + p.program())
	expect.NoError(u.t, err)
	expectNotices(u.t, expect.OK(u.t, u.sh(`cat "$1"/*/"$2"`, krewRoot+"/store/"+p.name, noticesFile)), info)
}

// expectSBOM expects one that has the program's checksum, and lists Go and the program's modules.
func expectSBOM(t *testing.T, path string, info *buildinfo.BuildInfo, program []byte) {
	content, err := os.ReadFile(path)
	expect.NoError(t, err)
	var sbom struct {
		BOMFormat  string
		Components []struct{ Name, Version string }
	}
	expect.NoError(t, json.Unmarshal(content, &sbom))
	expect.Equal(t, sbom.BOMFormat, "CycloneDX")
	expect.Contains(t, string(content), fmt.Sprintf("%x", sha256.Sum256(program)))
	var listed []string
	for _, component := range sbom.Components {
		listed = append(listed, component.Name+" "+component.Version)
	}
	want := append(modulesIn(info), "std "+info.GoVersion)
	expect.Equal(t, slices.Sorted(slices.Values(listed)), slices.Sorted(slices.Values(want)))
}
