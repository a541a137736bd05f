package backup

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// withEntries writes a backup. Each entry is "NAME/", "NAME -> TARGET", "NAME => TARGET" for a hard link, or "NAME".
func withEntries(t *testing.T, entries ...string) string {
	writer, err := Start(t.TempDir(), "0c6e8f0e")
	if err != nil {
		t.Fatal(err)
	}
	added := writer.AddArchive(Archive{Machine: "cp1"}, func(archive *tar.Writer) (err error) {
		for _, entry := range entries {
			header := &tar.Header{Typeflag: tar.TypeReg, Name: entry, Mode: 0o4600, Size: int64(len(entry))}
			if name, isFolder := strings.CutSuffix(entry, "/"); isFolder {
				header = &tar.Header{Typeflag: tar.TypeDir, Name: name}
			}
			for arrow, kind := range map[string]byte{" -> ": tar.TypeSymlink, " => ": tar.TypeLink} {
				if name, target, isLink := strings.Cut(entry, arrow); isLink {
					header = &tar.Header{Typeflag: kind, Name: name, Linkname: target}
				}
			}
			err = errors.Join(err, archive.WriteHeader(header))
			_, _ = io.WriteString(archive, entry[:header.Size])
		}
		return err
	})
	folder, err := writer.Finish()
	if err := errors.Join(added, err); err != nil {
		t.Fatal(err)
	}
	return folder
}

func TestArchiveThatLeadsOutOfItselfIsRefused(t *testing.T) {
	for entries, want := range map[string]string{
		"etc/../../root/key":         "leads out of it",
		"/etc/passwd":                "leads out of it",
		"etc/a => /etc/shadow":       "is not a file, a folder or a symbolic link",
		"etc/a -> /root,etc/a/key":   `lies beneath "/etc/a"`,
		"etc/a/key,etc/a -> ../root": `lies beneath "/etc/a"`,
		"etc/a -> /etc/shadow,etc/a": "twice",
	} {
		if _, err := Open(withEntries(t, strings.Split(entries, ",")...)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", entries, err)
		}
	}
}

func TestBackupThatIsPartialOrDamagedIsRefused(t *testing.T) {
	edit := func(name string, change func([]byte) []byte) func(string) string {
		return func(folder string) string {
			content, unread := os.ReadFile(filepath.Join(folder, name))
			if err := errors.Join(unread, os.WriteFile(filepath.Join(folder, name), change(content), 0o600)); err != nil {
				t.Fatal(err)
			}
			return folder
		}
	}
	replace := func(old, with string) func([]byte) []byte {
		return func(content []byte) []byte { return bytes.ReplaceAll(content, []byte(old), []byte(with)) }
	}
	for want, damage := range map[string]func(string) string{
		"it is unfinished":      func(folder string) string { return folder + partial },
		"it has no backup.json": func(string) string { return t.TempDir() },
		"a folder of backups":   filepath.Dir,
		"it is cut short":       edit("cp1.tar", func(content []byte) []byte { return content[:1024] }),
		"its SHA-256":           edit("cp1.tar", func(content []byte) []byte { content[512]++; return content }),
		"not a backup of":       edit(indexName, replace(`"version": 1`, `"version": 2`)),
		"path escapes":          edit(indexName, replace("cp1.tar", "..")),
		"should have 544":       edit(indexName, replace(`"archives"`, `"snapshot": {"file": "cp1.tar", "size": 544}, "archives"`)),
	} {
		if _, err := Open(damage(withEntries(t, "etc/a"))); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestLinksAreFollowedOnlyInsideTheArchiveAndRepackedAsTheyWereChecked(t *testing.T) {
	opened, err := Open(withEntries(t, "k/pki -> ../k/ssl", "k/ssl/", "k/ssl/ca", "k/out -> /etc/shadow", "k/loop -> loop"))
	if err != nil {
		t.Fatal(err)
	}
	files := opened.Machines[0]
	if got := files.Text("/k/pki/ca") + files.Resolve("/k/out") + files.Resolve("/k/loop"); got != "k/ssl/ca" {
		t.Errorf("got %q", got)
	}
	var repacked bytes.Buffer
	if err := files.Repack(&repacked, map[string]string{"/k/pki": "/k/pki", "/k/ssl/ca": "ca"}); err != nil {
		t.Fatal(err)
	}
	var got []string
	archive := tar.NewReader(&repacked)
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		got = append(got, fmt.Sprintf("%s %o %s", header.Name, header.Mode, header.Linkname))
	}
	if fmt.Sprint(got) != "[k/pki 0 /k/ssl ca 600 ]" {
		t.Errorf("got %q", got)
	}
}
