package rootshell

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
)

const loginDeadline = 30 * time.Second

// Why a root shell could not be had.
var (
	ErrNotRoot = errors.New("the login cannot become root")
	ErrNoShell = errors.New("the machine has no POSIX shell")
	// ErrNeedsTTY is an ErrNotRoot that no terminal at this end can mend, since the session asks for none.
	ErrNeedsTTY = fmt.Errorf("%w: its sudo is set to requiretty", ErrNotRoot)

	errWantsPassword = fmt.Errorf("%w: sudo needs a password, and there is no terminal to ask on", ErrNotRoot)
)

// Open becomes root, with sudo unless the login is root already, and defines the functions. It calls
// password only if sudo needs one; password may be nil. $1 is the login's $SSH_CONNECTION.
func Open(
	ctx context.Context, runner Runner, password func(context.Context) ([]byte, error), functions string,
) (*Shell, error) {
	s, err := logIn(ctx, runner, nil)
	if errors.Is(err, errWantsPassword) && password != nil {
		var secret []byte
		secret, err = password(ctx)
		if err != nil {
			return nil, err
		}
		s, err = logIn(ctx, runner, slices.Concat(secret, []byte("\n")))
	}
	if err != nil {
		return nil, err
	}
	s.unsent = functions
	return s, nil
}

// rootCommand prints the marker once as the login and once as root. sudo's prompt is the marker too.
func rootCommand(marker string, withPassword bool) string {
	sudo := "sudo -n"
	if withPassword {
		sudo = "sudo -S -p " + marker
	}
	asRoot := `export LC_ALL=C PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin ` +
		`lock=/etc/machine-id; [ -r $lock ] || lock=/dev/null; cd /; printf ` + marker + `; exec sh -s -- "$0"`
	asLogin := `printf ` + marker + `; export LC_ALL=C; [ "$(id -u)" != 0 ] || exec sh -c "$0" "$SSH_CONNECTION"; ` +
		`exec ` + sudo + ` -- sh -c "$0" "$SSH_CONNECTION"`
	return shellescape.QuoteCommand([]string{"sh", "-c", asLogin, asRoot})
}

func logIn(ctx context.Context, runner Runner, passwordLine []byte) (*Shell, error) {
	s := start(ctx, runner, func(marker string) string { return rootCommand(marker, passwordLine != nil) })
	tooSlow := fmt.Errorf("the login gave no root shell within %s", loginDeadline)
	ctx, cancel := context.WithTimeoutCause(ctx, loginDeadline, tooSlow)
	defer cancel()
	markers, prompts := 0, 0
	err := s.await(ctx, func() (bool, error) {
		for _, found := s.stdout.cut(s.marker); found; _, found = s.stdout.cut(s.marker) {
			markers++
		}
		// The password is sent only in answer to the prompt. Otherwise a shell could read it as a command.
		if _, prompted := s.stderr.cut(s.marker); prompted {
			prompts++
			if prompts > 1 {
				return false, fmt.Errorf("%w: sudo rejected the password", ErrNotRoot)
			}
			go func() { _, _ = s.input.Write(passwordLine) }()
		}
		return markers == 2, nil
	})
	if err == nil {
		return s, nil
	}
	s.Close()
	complaint := lastLine(s.stderr.String(), "the session ended")
	switch {
	case !errors.Is(err, ErrConnectionLost):
		return nil, err
	case markers == 0:
		return nil, fmt.Errorf("%w (%s)", ErrNoShell, complaint)
	case strings.Contains(complaint, "password is required"), strings.Contains(complaint, "authentication is required"):
		return nil, errWantsPassword
	case strings.Contains(complaint, "must have a tty"):
		return nil, ErrNeedsTTY
	default:
		return nil, fmt.Errorf("%w: %s", ErrNotRoot, complaint)
	}
}
