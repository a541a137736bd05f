package machine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
)

// disk is a line of DescribeDisks.
type disk struct {
	writable                           bool
	blockSize, freeForAll, freeForRoot int64
	freeInodes, inodes                 int64
}

// kernelReserve is the most that ext4 counts as free for root, and keeps for itself.
const kernelReserve = 16 << 20

func (d disk) isFull() bool {
	lacksBlocks := d.freeForAll*d.blockSize < recordRoom && d.freeForRoot*d.blockSize < kernelReserve+recordRoom
	// btrfs counts no inodes.
	lacksInodes := d.inodes > 0 && d.freeInodes < 3
	return lacksBlocks || lacksInodes
}

func (m *Machine) readDisks(ctx context.Context, folders ...string) ([]disk, error) {
	output, err := m.conn.Do(ctx, remote.DescribeDisks.With(folders...))
	if err != nil {
		return nil, err
	}
	lines := strings.NewReader(output)
	var disks []disk
	for _, folder := range folders {
		var d disk
		_, err := fmt.Fscanln(lines, &d.writable, &d.blockSize, &d.freeForAll, &d.freeForRoot, &d.freeInodes, &d.inodes)
		if err != nil {
			return nil, fmt.Errorf("cannot read the state of the disk of %s: %w", folder, err)
		}
		disks = append(disks, d)
	}
	return disks, nil
}

// surveyDisks asks for room only for the record and the claim. A deletion works on a disk that is full.
func (m *Machine) surveyDisks(ctx context.Context, survey *Survey, deletedFrom []string) error {
	written := []string{RecordFolder, MemoryFolder}
	folders := slices.Concat(written, deletedFrom)
	disks, err := m.readDisks(ctx, folders...)
	for i, d := range disks {
		switch {
		case !d.writable:
			survey.ReadOnly = append(survey.ReadOnly, folders[i])
		case i < len(written) && d.isFull():
			survey.Full = append(survey.Full, folders[i])
		}
	}
	return err
}
