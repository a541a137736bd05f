//go:build loopback

package loopback

import (
	"fmt"
	"net"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/sshd"
)

// privateAddress is closed here, so a client that goes round the tunnel fails. A mock bastion leads it to a server.
const privateAddress = "127.0.0.1:6"

func anyKey() ssh.ServerConfig {
	accept := func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) { return new(ssh.Permissions), nil }
	return ssh.ServerConfig{PublicKeyCallback: accept}
}

// byChallenge lets in whoever gets through the conversation.
func byChallenge(converse func(ssh.KeyboardInteractiveChallenge) error) ssh.ServerConfig {
	callback := func(_ ssh.ConnMetadata, challenge ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
		return new(ssh.Permissions), converse(challenge)
	}
	return ssh.ServerConfig{KeyboardInteractiveCallback: callback}
}

// byCode asks for the code 42.
func byCode() ssh.ServerConfig {
	return byChallenge(func(challenge ssh.KeyboardInteractiveChallenge) error {
		answers, err := challenge("", "", []string{"Code:"}, []bool{false})
		if err == nil && answers[0] != "42" {
			return fmt.Errorf("the code %q is wrong", answers[0])
		}
		return err
	})
}

// knownMock starts a mock, and gives it an alias in the user's ssh_config.
func (u *user) knownMock(alias string, mock *sshd.Mock) *sshd.Mock {
	expect.NoError(u.t, mock.Start(u.t.Context()))
	_, port, _ := net.SplitHostPort(mock.Address)
	u.sshConfig("Host "+alias, " HostName 127.0.0.1", " Port "+port)
	u.write(".ssh/known_hosts", u.read(".ssh/known_hosts")+mock.KnownHostsLine())
	return mock
}

// behindMock moves the API server to privateAddress, behind the bastion "gate".
func (u *user) behindMock(config ssh.ServerConfig) *sshd.Mock {
	u.write(".kube/config", withBastion(strings.Replace(adminKubeconfig(), api.Address, privateAddress, 1), "gate"))
	return u.knownMock("gate", &sshd.Mock{Config: config, Network: map[string]string{privateAddress: api.Address}})
}

// withBastion saves one for a kubeconfig's only cluster.
func withBastion(kubeconfig, via string) string {
	extension := fmt.Sprintf("    extensions: [{name: belay/bastion, extension: {version: 1, via: %q}}]\n    server:", via)
	return strings.Replace(kubeconfig, "    server:", extension, 1)
}
