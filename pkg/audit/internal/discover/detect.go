package discover

import (
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/internal/charset"
	"github.com/kubectl-belay/belay/pkg/kubeconfig"
)

const sniffSize = 256 << 10

var (
	mentionsEntries = regexp.MustCompile(`\b(clusters|contexts)\\?["']?\s*:`)
	// opensAsKubeconfig passes over comments and a heredoc's marker, but not over a script or prose.
	opensAsKubeconfig = regexp.MustCompile(`\A(\s*(#.*|---|<<-?\w+)\r?\n)*[\s{]*"?` +
		`(apiVersion"?:\s*"?v1|kind"?:\s*"?Config|clusters|contexts|users|current-context)\b`)
	hasKubeconfigKeys = regexp.MustCompile(`(?m)^[ \t{]{0,4}"?(current-context"?:|kind"?:\s*"?Config\b)` +
		`|^clusters:\s*-\s+cluster:`)
	embedsKubeconfig = regexp.MustCompile(`(?m)^\s*"?kind"?:\s*"?(Secret|ConfigMap|List)\b`)
)

// isKubeconfig says whether a regular file holds a kubeconfig, sound or damaged, whatever its name.
// A manifest, a script or a page of prose with one inside is not one.
func isKubeconfig(path string) (bool, error) {
	head, err := readHead(path)
	if err != nil {
		return false, err
	}
	if !strings.Contains(head, ":") {
		decoded, _ := certs.DecodeLoosely(head)
		head = string(decoded)
	}
	// Most files end here, and the plain search is far quicker than the pattern.
	hasWords := strings.Contains(head, "clusters") || strings.Contains(head, "contexts")
	if !hasWords || !mentionsEntries.MatchString(head) {
		return false, nil
	}
	looksRight := opensAsKubeconfig.MatchString(head) && hasKubeconfigKeys.MatchString(head)
	if looksRight && !embedsKubeconfig.MatchString(head) {
		return true, nil
	}
	config, err := kubeconfig.Load(path)
	if err != nil {
		return false, nil // some other kind of file
	}
	return slices.ContainsFunc(config.Contexts(), func(name string) bool {
		return config.Uses(name, kubeconfig.KindCluster) != ""
	}), nil
}

func readHead(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, sniffSize))
	return strings.TrimLeft(charset.FromUTF16(string(head)), "\ufeff"), err
}
