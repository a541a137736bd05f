// Package namedfile reads the files that a kubeconfig names: a CA, a certificate, a key or a token.
// client-go would read a device until memory runs out, and wait for ever on a pipe.
package namedfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// maxSize is far above a bundle of all the world's roots.
const maxSize = 16 << 20

var (
	errNotRegular = errors.New("it is not a regular file")
	errTooLarge   = fmt.Errorf("it is far too large, at over %d MiB", maxSize>>20)
)

// Read gives the content of a regular file of a likely size.
func Read(path string) ([]byte, error) {
	// The first pass keeps nothing, so that hundreds of refusals at once take no memory.
	err := copyBounded(io.Discard, path)
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	err = copyBounded(&content, path)
	if err != nil {
		return nil, err
	}
	return content.Bytes(), nil
}

// Content gives the embedded data or else the file's. A file that cannot be read holds nothing.
func Content(embedded []byte, path string) []byte {
	if len(embedded) > 0 {
		return embedded
	}
	content, _ := Read(path)
	return content
}

// Check fails for a file that is not safe to hand to client-go. One that client-go would fail on
// at once passes, since client-go knows whether it needs the file.
func Check(path string) error {
	info, err := os.Stat(path)
	isFile := err == nil && !info.IsDir()
	if !isFile {
		return nil
	}
	err = copyBounded(io.Discard, path)
	if errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}

func copyBounded(to io.Writer, path string) error {
	// People name the null device to switch a setting off.
	if path == os.DevNull {
		return nil
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errNotRegular
	case info.Size() > maxSize:
		return errTooLarge
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	// A file under /proc has a size of 0, however much it gives.
	size, err := io.Copy(to, io.LimitReader(file, maxSize+1))
	if size > maxSize {
		return errTooLarge
	}
	return err
}
