// Package journal keeps the workstation's records of teardowns. docs/formats.md lists them.
package journal

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/kubectl-belay/belay/internal/cause"
	"github.com/kubectl-belay/belay/pkg/internal/safefile"
	"github.com/kubectl-belay/belay/pkg/internal/userdir"
)

const version = 1

// header starts every record.
type header struct {
	Version int `json:"version"`
	// Cluster is kube-system's UID.
	Cluster string `json:"cluster"`
}

func (h header) isUsable() bool { return h.Version == version && h.Cluster != "" }

type storable interface{ isUsable() bool }

// load reads a folder of Belay's state. It passes over what it cannot use: without a record,
// a teardown is only refused.
func load[Record storable](folder string) []Record {
	folder, err := userdir.StatePath(folder)
	if err != nil {
		return nil
	}
	entries, _ := os.ReadDir(folder)
	var found []Record
	for _, entry := range entries {
		var r Record
		content, _ := os.ReadFile(filepath.Join(folder, entry.Name()))
		if filepath.Ext(entry.Name()) == ".json" && json.Unmarshal(content, &r) == nil && r.isUsable() {
			found = append(found, r)
		}
	}
	return found
}

// store replaces a record whole, or not at all.
func store(folder, name string, record storable) error {
	folder, err := userdir.State(folder)
	if err != nil {
		return err
	}
	content, err := json.MarshalIndent(record, "", "  ")
	if err != nil {
		return err
	}
	return safefile.Replace(filepath.Join(folder, fileName(name)+".json"), nil, append(content, '\n'))
}

// fileName keeps a name from the server inside its folder.
func fileName(name string) string {
	if escaped := url.QueryEscape(name); filepath.IsLocal(escaped) {
		return escaped
	}
	return "_"
}

// checkWritable writes a file in the folder, or in its closest parent that exists, and removes it again.
func checkWritable(folder string) error {
	const ample = 64 << 10
	folder, err := userdir.StatePath(folder)
	if err != nil {
		return fmt.Errorf("the state folder cannot be located: %w", err)
	}
	nearest := folder
	for isMissing(nearest) && filepath.Dir(nearest) != nearest {
		nearest = filepath.Dir(nearest)
	}
	file, err := os.CreateTemp(nearest, ".belay-*")
	if err == nil {
		_, err = file.Write(make([]byte, ample))
		err = cmp.Or(err, file.Sync(), file.Close(), os.Remove(file.Name()))
	}
	if err != nil {
		return fmt.Errorf("%s cannot be written: %w", folder, cause.Root(err))
	}
	return nil
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}
