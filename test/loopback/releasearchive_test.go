//go:build loopback

package loopback

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"debug/buildinfo"
	"debug/elf"
	"debug/macho"
	"debug/pe"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
)

// expectArchive expects the licences and one program, with nothing of the builder's account or clock, and an SBOM
// beside it. stem is their path without its extension, and committed the commit's time, in Unix seconds.
func expectArchive(t *testing.T, p plugin, stem, platform, committed string) {
	program := p.program()
	system, architecture, _ := strings.Cut(platform, "_")
	if system == "windows" {
		program += ".exe"
	}
	listing, contents := unpack(t, stem+".tar.gz")
	ownerAndTime := " 0:0 root:root " + committed + " "
	expect.Equal(t, listing, []string{"644" + ownerAndTime + "LICENSE", "644" + ownerAndTime + noticesFile, "755" + ownerAndTime + program})
	expect.Contains(t, string(contents["LICENSE"]), "Apache License")

	code := bytes.NewReader(contents[program])
	info, err := buildinfo.Read(code)
	expect.NoError(t, err)
	expect.Equal(t, info.Path, modulePath+"/cmd/"+p.program())
	expect.Contains(t, info.String(), "CGO_ENABLED=0", "-trimpath=true", "GOOS="+system, "GOARCH="+architecture)
	expectStripped(t, code, system)
	expectNotices(t, string(contents[noticesFile]), info)
	expectSBOM(t, stem+".cdx.json", info, contents[program])
}

func unpack(t *testing.T, archive string) (listing []string, contents map[string][]byte) {
	file, err := os.Open(archive)
	expect.NoError(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	expect.NoError(t, err)
	contents = map[string][]byte{}
	for entries := tar.NewReader(unzipped); ; {
		h, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return listing, contents
		}
		expect.NoError(t, err)
		listing = append(listing, fmt.Sprintf("%o %d:%d %s:%s %d %s", h.Mode, h.Uid, h.Gid, h.Uname, h.Gname, h.ModTime.Unix(), h.Name))
		contents[h.Name], err = io.ReadAll(entries)
		expect.NoError(t, err)
	}
}

// expectStripped also expects a Linux program to be static. The other two systems always lend their own libraries.
func expectStripped(t *testing.T, code io.ReaderAt, system string) {
	switch system {
	case "linux":
		file, err := elf.NewFile(code)
		expect.NoError(t, err)
		for _, section := range []string{".interp", ".dynamic", ".symtab", ".debug_info"} {
			if file.Section(section) != nil {
				t.Errorf("the program has %s", section)
			}
		}
	case "darwin":
		file, err := macho.NewFile(code)
		expect.NoError(t, err)
		expect.Equal(t, file.Segment("__DWARF") == nil, true)
		expect.Equal(t, slices.ContainsFunc(file.Symtab.Syms, func(s macho.Symbol) bool { return strings.HasSuffix(s.Name, "main.main") }), false)
	case "windows":
		file, err := pe.NewFile(code)
		expect.NoError(t, err)
		expect.Equal(t, len(file.Symbols), 0)
	default:
		t.Fatalf("unknown system %s", system)
	}
}
