package machine

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/distro"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
)

const (
	// pieceSize is how much of a file one call carries, so that memory and deadlines do not depend on its size.
	pieceSize = 1 << 20
	// kubeadmBackups holds whole copies of etcd's data.
	kubeadmBackups = "/etc/kubernetes/tmp"
)

// Archive writes what a restore needs of the machine: its PKI, its manifests or units, every file that its control
// plane's flags name, and what makes its kubelet Ready. With etcd stopped, withData adds that one's data.
func (m *Machine) Archive(ctx context.Context, facts Facts, withData bool, archive *tar.Writer) error {
	paths, parts := m.record.Paths, m.record.Parts
	// Each folder that is deleted from is named, since it may be a link or a mount.
	folders := []string{"/etc/kubernetes", "/etc/kubernetes/manifests", paths.Certificates, paths.CNIConfig}
	folders = append(folders, distro.TraitsOf(parts).BackupFolders...)
	if withData {
		folders = append(folders, m.etcdFolders()...)
	}
	files := slices.Concat(facts.ControlPlane.Sources, facts.Credentials.Files, parts.Files)
	for _, name := range []string{"config.yaml", "instance-config.yaml", "kubeadm-flags.env"} {
		files = append(files, state.DefaultPaths.KubeletRoot+"/"+name)
	}
	listed, err := m.listFiles(ctx, folders, files)
	if err != nil {
		return err
	}
	for _, header := range listed {
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if err := m.copyFile(ctx, header, archive); err != nil {
			return err
		}
	}
	return nil
}

func (m *Machine) etcdFolders() []string {
	if m.record.Parts.EtcdData == "" {
		return nil
	}
	return []string{m.record.Parts.EtcdData + "/member", m.record.Parts.EtcdLog}
}

// LastWrite is when etcd's data last changed, in the machine's Unix seconds, or 0 if there is none.
func (m *Machine) LastWrite(ctx context.Context) (last int64, err error) {
	listed, err := m.listFiles(ctx, m.etcdFolders(), nil)
	for _, file := range listed {
		if file.Typeflag == tar.TypeReg {
			last = max(last, file.ModTime.Unix())
		}
	}
	return last, err
}

// CheckEncryptionConfig fails if the API server's is not on the machine. No Secret in a snapshot could then be read.
func (m *Machine) CheckEncryptionConfig(ctx context.Context, plane distro.ControlPlane) error {
	const flag = "encryption-provider-config"
	named := plane.APIServer.Flag(flag)
	present, err := m.conn.List(ctx, remote.ListExisting.With(plane.APIServer.File(flag)))
	if err == nil && named != "" && len(present) == 0 {
		return fmt.Errorf("the API server's encryption config, %s, is not on the machine", named)
	}
	return err
}

// listFiles passes over paths that do not exist. A link is kept as one, since the kubelet insists on that.
func (m *Machine) listFiles(ctx context.Context, folders, files []string) ([]*tar.Header, error) {
	var inFolders, single string
	err := m.conn.Ask(ctx,
		remote.DescribeTrees.With(append([]string{kubeadmBackups}, folders...)...).Into(&inFolders),
		remote.DescribeFiles.With(files...).Into(&single))
	if err != nil {
		return nil, err
	}
	return parseHeaders(inFolders + single)
}

func parseHeaders(described string) ([]*tar.Header, error) {
	const fieldsPerFile = 8
	kinds := map[string]byte{"f": tar.TypeReg, "d": tar.TypeDir, "l": tar.TypeSymlink}
	var headers []*tar.Header
	seen := map[string]bool{}
	for fields := range slices.Chunk(remote.Entries(described), fieldsPerFile) {
		if len(fields) < fieldsPerFile {
			return nil, fmt.Errorf("the list of files ends in %q", fields)
		}
		kind, isKept := kinds[fields[0]]
		header := &tar.Header{Typeflag: kind, Name: strings.TrimPrefix(fields[6], "/"), Linkname: fields[7]}
		var seconds int64
		numbers := strings.Join(fields[1:6], " ")
		_, err := fmt.Sscanf(numbers, "%o %d %d %d %d", &header.Mode, &header.Uid, &header.Gid, &header.Size, &seconds)
		if err != nil {
			return nil, fmt.Errorf("cannot read the listing of %s: %w", fields[6], err)
		}
		header.ModTime = time.Unix(seconds, 0)
		if kind != tar.TypeReg {
			header.Size = 0
		}
		if isKept && !seen[header.Name] {
			headers = append(headers, header)
			seen[header.Name] = true
		}
	}
	// tar unpacks nothing through a link, so a linked folder comes back as a plain one.
	return slices.DeleteFunc(slices.Clone(headers), func(link *tar.Header) bool {
		isBelow := func(other *tar.Header) bool { return strings.HasPrefix(other.Name, link.Name+"/") }
		return link.Typeflag == tar.TypeSymlink && slices.ContainsFunc(headers, isBelow)
	}), nil
}

// copyFile writes as much as the file had when it was listed, since a log may grow meanwhile.
func (m *Machine) copyFile(ctx context.Context, file *tar.Header, to io.Writer) error {
	for offset := int64(0); offset < file.Size; offset += pieceSize {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		read := remote.ReadPiece.With("/"+file.Name, strconv.Itoa(pieceSize), strconv.FormatInt(offset/pieceSize, 10))
		data, err := m.conn.Do(context.WithoutCancel(ctx), read)
		wanted := min(pieceSize, file.Size-offset)
		if err == nil && int64(len(data)) < wanted {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return fmt.Errorf("cannot read /%s: %w", file.Name, err)
		}
		if _, err := io.WriteString(to, data[:wanted]); err != nil {
			return err
		}
	}
	return nil
}
