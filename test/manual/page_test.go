// Package manual keeps the README and docs/ true to the product: flags, codes, examples and links.
package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../.."

var (
	fencedBlock = regexp.MustCompile("(?ms)^ *```.*?\n(.*?)^ *```$")
	codeSpan    = regexp.MustCompile("`([^`]+)`")
)

// page is a file of the manual. Its path starts at the top of the source tree.
type page struct {
	path, text string
}

func readPage(t *testing.T, path string) page {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(root, path))
	if err != nil {
		t.Fatal(err)
	}
	return page{path, strings.ReplaceAll(string(content), "\r\n", "\n")}
}

func allPages(t *testing.T) []page {
	pages := []page{readPage(t, "README.md")}
	for _, folder := range []string{"docs", "docs/guides"} {
		paths, err := filepath.Glob(filepath.Join(root, folder, "*.md"))
		if err != nil || len(paths) == 0 {
			t.Fatalf("found no pages in %s: %v", folder, err)
		}
		for _, path := range paths {
			pages = append(pages, readPage(t, folder+"/"+filepath.Base(path)))
		}
	}
	return pages
}

func (p page) prose() string { return fencedBlock.ReplaceAllString(p.text, "") }

// terms gives the code spans in the first column of the tables under a "## " heading.
func (p page) terms(heading string) []string {
	_, section, _ := strings.Cut(p.prose(), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var terms []string
	for line := range strings.Lines(section) {
		if cells := strings.Split(strings.ReplaceAll(line, `\|`, " "), "|"); cells[0] == "" && len(cells) > 1 {
			terms = append(terms, captures(codeSpan, cells[1])...)
		}
	}
	return terms
}

// captures gives the first group of each match.
func captures(pattern *regexp.Regexp, text string) []string {
	var found []string
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func missingFrom(have, want []string) []string {
	missing := slices.DeleteFunc(slices.Clone(want), func(each string) bool { return slices.Contains(have, each) })
	slices.Sort(missing)
	return slices.Compact(missing)
}

// expectSame compares in both directions.
func expectSame(t *testing.T, where string, documented, actual []string) {
	t.Helper()
	if len(actual) == 0 {
		t.Fatalf("found nothing in the product to compare with %s", where)
	}
	if missing := missingFrom(documented, actual); len(missing) > 0 {
		t.Errorf("%s lacks %v", where, missing)
	}
	if stale := missingFrom(actual, documented); len(stale) > 0 {
		t.Errorf("%s lists %v, which the product lacks", where, stale)
	}
}
