//go:build unix

package kubeconfig

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"
	"k8s.io/client-go/tools/clientcmd"
	"pgregory.net/rapid"

	"github.com/kubectl-belay/belay/internal/seeded"
)

func countNodes(node *yaml.Node) int {
	count := 1
	for _, child := range node.Content {
		count += countNodes(child)
	}
	return count
}

func TestMarksBoundTheNodesThatAParserMakes(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"a", `"a"`, "-", "- ", ":", ": ", "?", "? ", ",", "\n", "\n ", "\u2028", "\t", "[]", "{}", "&a ", "*a", "!t ",
	})
	seeded.Check(t, func(t *rapid.T) {
		unit := strings.Join(rapid.SliceOfN(pieces, 1, 4).Draw(t, "unit"), "")
		for _, frame := range []string{"%s", "[%s]", "{%s}"} {
			text := fmt.Appendf(nil, frame, strings.Repeat(unit, 50))
			var top yaml.Node
			if yaml.Unmarshal(text, &top) == nil && countNodes(&top) > 3*countMarks(text)+5 {
				t.Fatalf("%d nodes from %d marks: %q", countNodes(&top), countMarks(text), text)
			}
		}
	})
}

func TestLongListIsRefusedForLittleMoreThanItsOwnSize(t *testing.T) {
	list := "x: [" + strings.Repeat("1,", 2<<20) + "1]"
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := Read("f", strings.NewReader(list))
	runtime.ReadMemStats(&after)
	allocated := after.TotalAlloc - before.TotalAlloc
	if err == nil || allocated > 10*uint64(len(list)) {
		t.Errorf("%d MiB were allocated: %v", allocated>>20, err)
	}
}

func TestClientGoIsGivenNoFileThatItWouldReadWithoutEnd(t *testing.T) {
	dir := t.TempDir()
	pipe := filepath.Join(dir, "pipe")
	must(t, syscall.Mkfifo(pipe, 0o600))
	huge := newFile(t, "")
	must(t, os.Truncate(huge, 16<<20+1))
	const file = "{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}], " +
		"clusters: [{name: c, cluster: {server: 'https://a', %s}}], users: [{name: u, user: {%s}}]}"
	restConfigError := func(cluster, user string) string {
		config, err := Load(newFile(t, fmt.Sprintf(file, cluster, user)))
		must(t, err)
		target, err := config.Select(clientcmd.ConfigOverrides{})
		must(t, err)
		_, err = target.RESTConfig()
		return fmt.Sprint(err)
	}
	for path, want := range map[string]string{
		pipe: "not a regular file", "/dev/zero": "not a regular file", huge: "too large", os.DevNull: "<nil>",
	} {
		for _, got := range []string{
			restConfigError("certificate-authority: "+path, ""),
			restConfigError("", "client-key-data: AAAA, client-certificate: "+path),
			restConfigError("", "client-certificate-data: AAAA, client-key: "+path),
			restConfigError("", "tokenFile: "+path),
			restConfigError("", "token: a, tokenFile: "+path),
		} {
			if !strings.Contains(got, want) {
				t.Errorf("%s: got %s, want %s", path, got, want)
			}
		}
	}
}

func TestFlagMayNameAPipe(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	must(t, syscall.Mkfifo(pipe, 0o600))
	var flags clientcmd.ConfigOverrides
	flags.ClusterInfo.Server = "https://a"
	flags.AuthInfo.ClientKey = pipe
	target, err := Empty().Select(flags)
	must(t, err)
	must(t, target.CheckFiles())
}
