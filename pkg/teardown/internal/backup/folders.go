package backup

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/gofrs/flock"
)

// Whole gives those of the folders that still hold a backup.
func Whole(folders ...string) []string {
	return slices.DeleteFunc(slices.Clone(folders), func(folder string) bool {
		_, err := Read(folder)
		return err != nil
	})
}

var unfinished = regexp.MustCompile(`^([0-9a-f]{8})-\d{8}T\d{6}Z\+*` + regexp.QuoteMeta(partial) + `$`)

// Sweep removes what killed runs with this ID have left in dir, since that holds CA keys. It gives a note for
// each unfinished backup that stays: one of another ID, or one that a run may still be writing.
func Sweep(dir, id string) (notes []string) {
	entries, _ := os.ReadDir(dir) // one that cannot be read fails the backup itself
	for _, entry := range entries {
		match := unfinished.FindStringSubmatch(entry.Name())
		if match == nil || !entry.IsDir() {
			continue
		}
		folder := filepath.Join(dir, entry.Name())
		if match[1] != id || !isAbandoned(folder) || os.RemoveAll(folder) != nil {
			const advice = " is an unfinished backup, and may hold CA keys. Delete it once no run writes it."
			notes = append(notes, folder+advice)
		}
	}
	return notes
}

func isAbandoned(folder string) bool {
	lock := flock.New(filepath.Join(folder, lockName))
	defer lock.Close()
	locked, _ := lock.TryLock()
	return locked
}
