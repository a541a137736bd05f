package kubeconfig

import (
	"bytes"

	"github.com/kubectl-belay/belay/pkg/kubeconfig/internal/yamledit"
)

// The limits are far above any real kubeconfig, and keep a hostile one from taking the machine's
// memory. A context with its cluster and user has about 20 marks, and 30 nodes.
const (
	maxFileSize = 64 << 20
	maxLines    = 2_000_000
	maxMarks    = 300_000
	maxDepth    = 200
	maxNodes    = 2_000_000
)

func tooLarge(path string) *InvalidError {
	return invalidAt(path, 0, "it is larger than %d MiB", maxFileSize>>20)
}

func tooDeep(path string) *InvalidError {
	return invalidAt(path, 0, "it nests deeper than %d levels", maxDepth)
}

// checkText runs before any parser, since a parser takes some 200 bytes for each value.
func checkText(path string, content []byte) error {
	if countMarks(content) > maxMarks {
		return invalidAt(path, 0, "it has over %d values and comments", maxMarks)
	}
	for _, lineBreak := range []string{"\n", "\r", "\u0085", "\u2028", "\u2029"} {
		if bytes.Count(content, []byte(lineBreak)) > maxLines {
			return invalidAt(path, 0, "it has over %d lines", maxLines)
		}
	}
	return nil
}

// countMarks counts the punctuation that can start a value or a comment. Each mark gives at most
// three nodes. Marks in strings count too, since only a parser could tell them apart.
func countMarks(content []byte) int {
	marks := 0
	for i, char := range content {
		switch char {
		case ',', '[', '{', '#', '?':
			marks++
		case '-', ':':
			continuesWord := i+1 < len(content) && content[i+1] > ' ' && content[i+1] <= '~'
			if !continuesWord {
				marks++
			}
		}
	}
	return marks
}

// checkExtent runs before client-go, which writes every alias out.
func checkExtent(path string, extent yamledit.Extent) error {
	if extent.Depth > maxDepth {
		return tooDeep(path)
	}
	if extent.Nodes > maxNodes || extent.Bytes > maxFileSize {
		const reason = "with its aliases written out, it would have over %d values or %d MiB"
		return invalidAt(path, 0, reason, maxNodes, maxFileSize>>20)
	}
	return nil
}
