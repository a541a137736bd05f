package bastion

import (
	"cmp"
	"errors"
	"net"
	"time"

	"github.com/kubectl-belay/belay/pkg/sshclient"
	"github.com/kubectl-belay/belay/pkg/tunnel"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
)

type stepKind string

const (
	stepSSH   stepKind = "ssh"
	stepTCP   stepKind = "tcp"
	stepTLS   stepKind = "tls"
	stepLogin stepKind = "login"
)

// code names why a step failed. Scripts rely on these.
type code string

const (
	codeUnresolved     code = "name-unresolved"
	codeRefused        code = "port-refused"
	codeSilent         code = "port-silent"
	codeUnreachable    code = "unreachable"
	codeSettings       code = "ssh-config-invalid"
	codeUnsupported    code = "ssh-unsupported"
	codeUnknownKey     code = "host-key-unknown"
	codeChangedKey     code = "host-key-changed"
	codeLoginRejected  code = "login-rejected"
	codeNoForwarding   code = "forwarding-off"
	codeAPIDown        code = "api-down"
	codeCAMismatch     code = "ca-mismatch"
	codeCAMissing      code = "ca-missing"
	codeCAInvalid      code = "ca-invalid"
	codeCAExpired      code = "ca-expired"
	codeClockSkew      code = "clock-skew"
	codeNameMismatch   code = "name-mismatch"
	codeExpired        code = "server-cert-expired"
	codeTLSFailed      code = "tls-failed"
	codeAPIRejected    code = "credentials-rejected"
	codeAPILoginFailed code = "login-failed"
)

type step struct {
	Step         stepKind `json:"step"`
	Target       string   `json:"target"`
	OK           bool     `json:"ok"`
	Milliseconds int64    `json:"milliseconds"`
	Message      string   `json:"message"`
	Code         code     `json:"code,omitempty"`
	Hint         string   `json:"hint,omitempty"`
	err          error
}

type steps []step

func (s steps) failure() error {
	if len(s) == 0 {
		return nil
	}
	return s[len(s)-1].err
}

func newStep(kind stepKind, target, message string, took time.Duration, err error) step {
	s := step{Step: kind, Target: target, OK: err == nil, Milliseconds: took.Milliseconds(), Message: message, err: err}
	if err != nil {
		s.Message, s.Code = err.Error(), codeFor(kind, err)
		s.Hint = cmp.Or(cli.HintOf(err), apiHints[s.Code],
			"check that the API server is up, and the server in your kubeconfig")
	}
	return s
}

var apiHints = map[code]string{
	codeCAMismatch:     "the cluster was rebuilt, or this is the wrong server; kubectl kubeconfig-audit tells which",
	codeCAMissing:      "get a kubeconfig that has the cluster's CA",
	codeCAInvalid:      "kubectl kubeconfig-audit names the damage, and may mend it",
	codeCAExpired:      "get a new kubeconfig from the cluster",
	codeClockSkew:      "set the clock that is wrong; on Linux: sudo timedatectl set-ntp true",
	codeNameMismatch:   "use a name from its certificate as the server, or as tls-server-name",
	codeExpired:        "check this machine's clock; on a control plane: kubeadm certs check-expiration",
	codeAPIRejected:    "get new credentials for this user",
	codeAPILoginFailed: "see how far kubectl gets: kubectl bastion -- auth whoami -v 6",
}

func codeFor(kind stepKind, err error) code {
	if failure, isSSH := errors.AsType[*sshclient.Error](err); isSSH {
		if known, found := map[sshclient.Failure]code{
			sshclient.BadSettings: codeSettings, sshclient.Unsupported: codeUnsupported,
			sshclient.UnknownHostKey: codeUnknownKey, sshclient.ChangedHostKey: codeChangedKey,
			sshclient.LoginRejected: codeLoginRejected, sshclient.ForwardingRefused: codeNoForwarding,
		}[failure.Failure]; found {
			return known
		}
	}
	switch _, isLookup := errors.AsType[*net.DNSError](err); {
	case isLookup, errors.Is(err, sshclient.ErrUnresolved):
		return codeUnresolved
	case kind == stepTCP && !errors.Is(err, sshclient.ErrUntold):
		return codeAPIDown
	case errors.Is(err, sshclient.ErrRefused):
		return codeRefused
	case errors.Is(err, sshclient.ErrSilent):
		return codeSilent
	case errors.Is(err, tunnel.ErrNoCA):
		return codeCAMissing
	case errors.Is(err, tunnel.ErrInvalidCA):
		return codeCAInvalid
	case errors.Is(err, tunnel.ErrCAExpired):
		return codeCAExpired
	case errors.Is(err, tunnel.ErrClockSkew):
		return codeClockSkew
	case errors.Is(err, tunnel.ErrUnknownCA):
		return codeCAMismatch
	case errors.Is(err, tunnel.ErrWrongName):
		return codeNameMismatch
	case errors.Is(err, tunnel.ErrExpired):
		return codeExpired
	case errors.Is(err, tunnel.ErrLoginRejected):
		return codeAPIRejected
	case kind == stepTLS:
		return codeTLSFailed
	case kind == stepLogin:
		return codeAPILoginFailed
	}
	return codeUnreachable
}
