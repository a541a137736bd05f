// Command api fails if the exported API of pkg/ is incompatible with the released one. It runs apidiff,
// from PATH, at the top of the module. With -renew it makes today's API the released one.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

// The go command's ./... passes over both folders.
const (
	releasedFolder = "test/api/testdata/released"
	currentFolder  = "dist/_api"
)

func main() {
	renew := flag.Bool("renew", false, "replace the baseline with today's API")
	flag.Parse()
	var err error
	if *renew {
		err = writeOutlines(releasedFolder)
	} else {
		err = check()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func check() error {
	if err := writeOutlines(currentFolder); err != nil {
		return err
	}
	released, err := os.ReadDir(releasedFolder)
	if err != nil {
		return err
	}
	var failures []error
	for _, entry := range released {
		name := entry.Name()
		// apidiff exits 0 whatever it finds.
		changes, err := run("apidiff", "-incompatible", "./"+releasedFolder+"/"+name, "./"+currentFolder+"/"+name)
		if changes != "" {
			err = fmt.Errorf("pkg/%s is incompatible with its release:\n%s", name, changes)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// writeOutlines replaces the folder with an outline of each public package.
func writeOutlines(folder string) error {
	listing, err := run("go", "list", "./pkg/...")
	if err != nil {
		return err
	}
	if err := os.RemoveAll(folder); err != nil {
		return err
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", openCompiled)
	for importPath := range strings.FieldsSeq(listing) {
		if isInternal(importPath) {
			continue
		}
		pkg, err := compiled.Import(importPath)
		if err != nil {
			return err
		}
		source, err := outlineOf(pkg)
		if err != nil {
			return fmt.Errorf("%s: %w", importPath, err)
		}
		dir := filepath.Join(folder, path.Base(importPath))
		if err := os.MkdirAll(dir, 0o750); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, "api.go"), source, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func openCompiled(importPath string) (io.ReadCloser, error) {
	file, err := run("go", "list", "-export", "-f", "{{.Export}}", importPath)
	if err != nil {
		return nil, err
	}
	return os.Open(file)
}

func run(program string, args ...string) (string, error) {
	var complaints bytes.Buffer
	command := exec.CommandContext(context.Background(), program, args...)
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", command, err, &complaints)
	}
	return strings.TrimSpace(string(output)), nil
}
