package backup

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/mounts"
)

// These keep an archive from filling the workstation's memory. A real one has some hundred small files.
const (
	mostEntries = 10_000
	largestText = 256 << 10
	mostText    = 16 << 20
)

// Contents is what one machine's archive holds, by absolute paths.
type Contents struct {
	Archive
	open    func() (*os.File, error)
	entries map[string]entry
}

type entry struct {
	kind byte
	size int64
	// link is where a symbolic link leads, from the root.
	link string
	// text is empty for a large file.
	text, sha256 string
}

func (b *Backup) readContents(archive Archive) (*Contents, error) {
	c := &Contents{Archive: archive, entries: map[string]entry{}}
	c.open = func() (*os.File, error) { return b.open(archive.File) }
	room := int64(mostText)
	err := c.each(func(file string, header *tar.Header, content io.Reader) error {
		if _, repeated := c.entries[file]; repeated || len(c.entries) == mostEntries {
			return fmt.Errorf("it has %q twice, or too many files", file)
		}
		found, err := readEntry(file, header, content, min(largestText, room))
		room -= int64(len(found.text))
		c.entries[file] = found
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, file := range c.Paths() {
		for parent := path.Dir(file); parent != "/"; parent = path.Dir(parent) {
			if above, has := c.entries[parent]; has && above.kind != tar.TypeDir {
				return nil, fmt.Errorf("%q lies beneath %q, which is not a folder", file, parent)
			}
		}
	}
	return c, nil
}

func readEntry(file string, header *tar.Header, content io.Reader, room int64) (entry, error) {
	found := entry{kind: header.Typeflag, size: header.Size, link: path.Clean(header.Linkname)}
	if !path.IsAbs(found.link) {
		found.link = path.Join(path.Dir(file), found.link)
	}
	var text strings.Builder
	if header.Size <= room {
		content = io.TeeReader(content, &text)
	}
	hash := sha256.New()
	_, err := io.Copy(hash, content)
	found.text = text.String()
	found.sha256 = hex.EncodeToString(hash.Sum(nil))
	return found, err
}

// each reads the archive from its start, and checks it on the way.
func (c *Contents) each(visit func(file string, header *tar.Header, content io.Reader) error) error {
	file, err := c.open()
	if err != nil {
		return err
	}
	defer file.Close()
	if !hasTrailer(file) {
		return errors.New("it is cut short")
	}
	hash := sha256.New()
	archive := tar.NewReader(io.TeeReader(file, hash))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if err := checkHeader(header); err != nil {
			return err
		}
		if err := visit("/"+header.Name, header, archive); err != nil {
			return err
		}
	}
	if c.SHA256 != "" && c.SHA256 != hex.EncodeToString(hash.Sum(nil)) {
		return errors.New("it does not match its SHA-256")
	}
	return nil
}

// hasTrailer looks for the two empty blocks that end an archive. The tar reader does not miss them.
func hasTrailer(file *os.File) bool {
	const trailerSize = 1024
	info, err := file.Stat()
	if err != nil {
		return false
	}
	trailer := make([]byte, trailerSize)
	_, err = file.ReadAt(trailer, info.Size()-trailerSize)
	return err == nil && bytes.Equal(trailer, make([]byte, trailerSize))
}

func checkHeader(header *tar.Header) error {
	if header.Name == "." || !fs.ValidPath(strings.ToValidUTF8(header.Name, "_")) {
		return fmt.Errorf("the path %q leads out of it", header.Name)
	}
	if !slices.Contains([]byte{tar.TypeReg, tar.TypeDir, tar.TypeSymlink}, header.Typeflag) {
		return fmt.Errorf("%q is not a file, a folder or a symbolic link", header.Name)
	}
	return nil
}

// Paths are sorted, so a folder comes before what it holds.
func (c *Contents) Paths() []string { return slices.Sorted(maps.Keys(c.entries)) }

// Resolve follows the archive's own links, and gives "" if it does not hold what they lead to.
func (c *Contents) Resolve(file string) string {
	const mostLinks = 16
	for range mostLinks {
		link, rest, isBehindLink := c.linkOnTheWay(file)
		if !isBehindLink {
			if _, has := c.entries[file]; has {
				return file
			}
			break
		}
		file = path.Join(c.entries[link].link, rest)
	}
	return ""
}

func (c *Contents) linkOnTheWay(file string) (link, rest string, found bool) {
	for link = file; path.IsAbs(link) && link != "/"; link = path.Dir(link) {
		if c.entries[link].kind == tar.TypeSymlink {
			rest, _ = mounts.Below(link, file)
			return link, rest, true
		}
	}
	return "", "", false
}

// Text gives "" for a file that the archive lacks, or that is too large to be a configuration.
func (c *Contents) Text(file string) string { return c.entries[c.Resolve(file)].text }

// Hash is the SHA-256 of a regular file, and "" for anything else.
func (c *Contents) Hash(file string) string {
	if c.entries[file].kind != tar.TypeReg {
		return ""
	}
	return c.entries[file].sha256
}

// Size is the bytes of all its files.
func (c *Contents) Size() (size int64) {
	for _, e := range c.entries {
		size += e.size
	}
	return size
}

// Repack writes a new archive with the chosen entries, each under its new name. Nothing of a header is
// carried over but its type, its permissions, its owner and its time.
func (c *Contents) Repack(to io.Writer, names map[string]string) error {
	archive := tar.NewWriter(to)
	err := c.each(func(file string, header *tar.Header, content io.Reader) error {
		name, chosen := names[file]
		if !chosen {
			return nil
		}
		again, _ := readEntry(file, header, strings.NewReader(""), 0)
		if was := c.entries[file]; again.kind != was.kind || again.link != was.link {
			return fmt.Errorf("%q has changed since it was checked", file)
		}
		plain := &tar.Header{
			Typeflag: header.Typeflag, Name: strings.TrimPrefix(name, "/"), Size: header.Size,
			Mode: header.Mode & int64(fs.ModePerm), Uid: header.Uid, Gid: header.Gid, ModTime: header.ModTime,
		}
		if header.Typeflag == tar.TypeSymlink {
			// As it was checked: with .. in it, the link would depend on the machine's own links.
			plain.Linkname = again.link
		}
		if err := archive.WriteHeader(plain); err != nil {
			return err
		}
		_, err := io.Copy(archive, content)
		return err
	})
	return errors.Join(err, archive.Close())
}

// Links gives the paths of the symbolic links.
func (c *Contents) Links() []string {
	return slices.DeleteFunc(c.Paths(), func(file string) bool { return c.entries[file].kind != tar.TypeSymlink })
}
