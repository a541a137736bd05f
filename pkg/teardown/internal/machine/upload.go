package machine

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
)

// writerFunc is a function that is an io.Writer.
type writerFunc func([]byte) error

func (f writerFunc) Write(data []byte) (int, error) { return len(data), f(data) }

// Upload adds a file to the stage, in pieces, and then checks it there. sent hears of each piece's bytes.
func (m *Machine) Upload(ctx context.Context, name string, fill func(io.Writer) error, sent func(int)) error {
	file, hash := StageFolder+"/"+name, sha256.New()
	send := func(data []byte) error {
		for piece := range slices.Chunk(data, pieceSize) {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			call := remote.AppendData.With(file)
			call.Data = piece
			if _, err := m.conn.Do(context.WithoutCancel(ctx), call); err != nil {
				return fmt.Errorf("cannot write %s: %w", file, err)
			}
			sent(len(piece))
		}
		return nil
	}
	buffered := bufio.NewWriterSize(io.MultiWriter(hash, writerFunc(send)), pieceSize)
	if err := fill(buffered); err != nil {
		return err
	}
	if err := buffered.Flush(); err != nil {
		return err
	}
	hashes, err := m.Hashes(context.WithoutCancel(ctx), file)
	if err == nil && hashes[file] != hex.EncodeToString(hash.Sum(nil)) {
		return fmt.Errorf("%s is not what was sent", file)
	}
	return err
}

// Hashes gives the SHA-256 of each of the paths that is a file.
func (m *Machine) Hashes(ctx context.Context, files ...string) (map[string]string, error) {
	listed, err := m.conn.Do(ctx, remote.HashFiles.With(files...))
	return remote.Pairs(listed), err
}
