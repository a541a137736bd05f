package safefile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyALockThatAKilledBelayLeftIsTakenOver(t *testing.T) {
	for name, test := range map[string]struct {
		arrange func(t *testing.T, path string) error
		want    error
	}{
		"kubectl's": {
			arrange: func(_ *testing.T, path string) error { return os.WriteFile(path, nil, 0o600) },
			want:    fs.ErrExist,
		},
		"a running Belay's": {
			arrange: func(t *testing.T, path string) error {
				lock, err := TakeLock(t.Context(), path)
				t.Cleanup(lock.Release)
				return err
			},
			want: fs.ErrExist,
		},
		"a killed Belay's": {
			arrange: func(t *testing.T, path string) error {
				lock, err := TakeLock(t.Context(), path)
				return errors.Join(err, lock.alive.Close())
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(t.TempDir(), "config.lock")
			if err := test.arrange(t, path); err != nil {
				t.Fatal(err)
			}
			lock, err := TakeLock(t.Context(), path)
			if !errors.Is(err, test.want) {
				t.Fatalf("got %v, want %v", err, test.want)
			}
			if err == nil {
				lock.Release()
			}
			_, err = os.Stat(path)
			if stays := err == nil; stays != (test.want != nil) {
				t.Errorf("the lock file stays: %v", stays)
			}
		})
	}
}
