//go:build unix

// Package sshd runs a real OpenSSH server on loopback. It forwards, but runs no commands, so
// nothing that a test sends it can act on this machine.
package sshd

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/kubectl-belay/belay/test/internal/daemon"
)

// Key is an SSH key, as its files hold it.
type Key struct {
	Private []byte
	Public  string
}

// NewKey gives an Ed25519 key.
func NewKey() Key {
	_, private, _ := ed25519.GenerateKey(nil)
	return encode(private)
}

func encode(private any) Key {
	block, err := ssh.MarshalPrivateKey(private, "")
	signer, signerErr := ssh.NewSignerFromKey(private)
	if err := cmp.Or(err, signerErr); err != nil {
		panic(err) // both kinds of key are supported
	}
	return Key{pem.EncodeToMemory(block), strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))}
}

// Server is a running sshd.
type Server struct {
	*daemon.Daemon
	Address, Port string
	// User is the only one who can log in.
	User string
	// HostKey is the Ed25519 one. There is an ECDSA key too, which Go clients prefer.
	HostKey Key
}

// Start runs the sshd of the folder bin, with its files in dir. Lines of config win over the defaults.
func Start(ctx context.Context, bin, dir, authorizedKeys string, config ...string) (*Server, error) {
	return StartWith(ctx, bin, dir, authorizedKeys, nil, config...)
}

// StartWith is Start with further variables in sshd's environment.
func StartWith(ctx context.Context, bin, dir, authorizedKeys string, variables []string, config ...string) (*Server, error) {
	return start(ctx, bin, dir, authorizedKeys, variables, append(config, "PerSourcePenalties no"))
}

// StartDebian is StartWith for the group debian-sshd of test/tools/install. That sshd is older, and has PAM.
func StartDebian(ctx context.Context, bin, dir, authorizedKeys string, variables []string, config ...string) (*Server, error) {
	libraries, _ := filepath.Glob(filepath.Dir(bin) + "/usr/lib/*-linux-gnu")
	variables = append(variables, "LD_LIBRARY_PATH="+strings.Join(libraries, ":"))
	return start(ctx, bin, dir, authorizedKeys, variables, config)
}

func start(ctx context.Context, bin, dir, authorizedKeys string, variables, config []string) (*Server, error) {
	account, err := user.Current()
	if err != nil {
		return nil, err
	}
	// As root, sshd would need a system account and folder of its own.
	attributes, name := daemon.Unprivileged()
	s := &Server{User: cmp.Or(name, account.Username), HostKey: NewKey()}
	second, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	config = append(config, "HostKey "+dir+"/host_ed25519", "HostKey "+dir+"/host_ecdsa", "AuthorizedKeysFile "+dir+"/authorized_keys",
		"PidFile none", "StrictModes no", "MaxSessions 0", "LogLevel DEBUG1",
		"PasswordAuthentication no", "KbdInteractiveAuthentication no", "MaxStartups 100")
	err = errors.Join(
		os.MkdirAll(dir, 0o700),
		os.WriteFile(dir+"/host_ed25519", s.HostKey.Private, 0o600),
		os.WriteFile(dir+"/host_ecdsa", encode(second).Private, 0o600),
		os.WriteFile(dir+"/authorized_keys", []byte(authorizedKeys+"\n"), 0o600),
		os.WriteFile(dir+"/config", []byte(strings.Join(config, "\n")+"\n"), 0o600),
	)
	if err != nil {
		return nil, err
	}
	s.Daemon, s.Address, err = daemon.OnFreePort(ctx, func(address string) (*daemon.Daemon, error) {
		command := exec.Command(filepath.Join(bin, "sshd"), "-D", "-e", "-f", dir+"/config", "-o", "ListenAddress="+address) //nolint:noctx // Stop ends it
		command.SysProcAttr = attributes
		command.Env = append(os.Environ(), variables...)
		return daemon.Start(ctx, command, "Server listening on")
	})
	if err != nil {
		return nil, err
	}
	_, s.Port, _ = net.SplitHostPort(s.Address)
	return s, nil
}

// KnownHostsName is the server's name in known_hosts.
func (s *Server) KnownHostsName() string { return "[127.0.0.1]:" + s.Port }

// KnownHostsLine makes a client trust the server.
func (s *Server) KnownHostsLine() string { return s.KnownHostsName() + " " + s.HostKey.Public + "\n" }

// Logins counts those that have succeeded, once the log shows at least one connection through to address.
func (s *Server) Logins(ctx context.Context, address string) (int, error) {
	host, port, _ := net.SplitHostPort(address)
	_, err := s.Log.Await(ctx, "direct_tcpip.* target "+host+" port "+port)
	return strings.Count(s.Log.String(), "Accepted publickey"), err
}
