package safefile

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/gofrs/flock"
)

// signature is the content of a lock file that Belay made. client-go's are empty.
const signature = "Belay holds this lock while it has the file flocked.\n"

// A Lock is a lock file that this process holds, until Release.
type Lock struct {
	// alive ends with the process, so it tells a running edit from one that was killed.
	alive *flock.Flock
}

// TakeLock makes a lock file, as client-go does, or takes over one that a killed Belay left.
// The error is fs.ErrExist while another holds it.
func TakeLock(ctx context.Context, name string) (Lock, error) {
	isHeld := func(err error) bool { return errors.Is(err, fs.ErrExist) || isBusy(err) }
	lock := Lock{alive: flock.New(name, flock.SetFlag(os.O_RDWR))}
	err := retry(ctx, isHeld, lock.create)
	if err != nil && ctx.Err() != nil {
		return Lock{}, context.Cause(ctx)
	}
	if errors.Is(err, fs.ErrExist) && lock.takeOver() {
		return lock, nil
	}
	return lock, err
}

func (l Lock) create() error {
	file, err := os.OpenFile(l.Path(), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	// On a full disk, or where flock does not work, the lock still holds. It just cannot be taken over.
	_, _ = file.WriteString(signature)
	_ = file.Close()
	locked, err := l.alive.TryLock()
	if errors.Is(err, fs.ErrNotExist) || (err == nil && !locked) {
		return fs.ErrExist // this process was suspended, and another has taken the lock over
	}
	return nil
}

func (l Lock) takeOver() bool {
	content, err := os.ReadFile(l.Path())
	if err != nil || string(content) != signature {
		return false
	}
	locked, err := l.alive.TryLock()
	if err != nil || !locked {
		return false
	}
	// Its holder may have released it just now, and kubectl may have made another.
	held, err := l.alive.Stat()
	if err == nil && held.Size() == int64(len(signature)) && l.Is(l.Path()) {
		return true
	}
	_ = l.alive.Close()
	return false
}

// Path is the lock file's.
func (l Lock) Path() string { return l.alive.Path() }

// Is reports whether a name leads to this lock file. On macOS and Windows, two spellings can name one.
func (l Lock) Is(name string) bool {
	named, err := os.Stat(name)
	if err != nil {
		return false
	}
	held, err := l.alive.Stat()
	return err == nil && os.SameFile(held, named)
}

// Release removes the lock file.
func (l Lock) Release() {
	remove := func() error { return os.Remove(l.Path()) }
	err := remove()
	_ = l.alive.Close()
	if isBusy(err) { // Windows removes no file that is open
		_ = retry(context.Background(), isBusy, remove)
	}
}

// AwaitUnlock returns once a lock file has gone, or has outlasted any running `kubectl config`.
func AwaitUnlock(name string) {
	_ = retry(context.Background(), func(err error) bool { return err == nil }, func() error {
		_, err := os.Lstat(name)
		return err
	})
}
