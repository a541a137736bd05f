//go:build loopback

package loopback

import (
	"strings"
	"testing"

	"github.com/kubectl-belay/belay/test/internal/expect"
)

func configured(lines ...string) func(*user) { return func(u *user) { u.sshConfig(lines...) } }

func all(steps ...func(*user)) func(*user) {
	return func(u *user) {
		for _, step := range steps {
			step(u)
		}
	}
}

// typed runs a script, with the bastion's host key as $1 and its known_hosts name as $2.
func typed(script string) func(*user) {
	return func(u *user) { expect.OK(u.t, u.sh(script, u.bastion.HostKey.Public, u.bastion.KnownHostsName())) }
}

// inHome is configured for lines that name files of the user's, as HOME/FILE.
func inHome(lines ...string) func(*user) {
	return func(u *user) { u.sshConfig(strings.ReplaceAll(strings.Join(lines, "\n"), "HOME", u.Dir)) }
}

// served replaces the bastion with a known one that has these lines in its sshd_config.
func served(lines ...string) func(*user) {
	return func(u *user) {
		u.bastion = u.knownSSHD(strings.ReplaceAll(strings.Join(lines, "\n"), "HOME", u.Dir))
		u.sshConfig("Host bastion", " Port "+u.bastion.Port)
	}
}

// certifiedHost gives the bastion a certificate, made with these options, from an authority that the user trusts.
func certifiedHost(options string) func(*user) {
	return all(typed(`ssh-keygen -q -N '' -t ecdsa -f ca; ssh-keygen -q -N '' -t ed25519 -f host; ssh-keygen -q -s ca -I test `+options+` host.pub`),
		served("HostKey HOME/host", "HostCertificate HOME/host-cert.pub"), typed(`echo "@cert-authority $2 $(cat ca.pub)" >.ssh/known_hosts`))
}

func TestTrustsHostCertificatesExactlyWhereSSHDoes(t *testing.T) {
	valid, plainKnown := certifiedHost("-h -n 127.0.0.1"), typed(`echo "$2 $(cat host.pub)" >>.ssh/known_hosts`)
	agreeWithSSH(t, map[string]setUp{
		"valid":                    {arrange: valid},
		"wildcard principal":       {arrange: certifiedHost("-h -n '127.0.*'")},
		"principal is the alias":   {arrange: all(certifiedHost("-h -n gate"), configured("HostKeyAlias gate"), typed(`echo "@cert-authority gate $(cat ca.pub)" >.ssh/known_hosts`))},
		"no principal":             {arrange: certifiedHost("-h"), refusal: "not known"},
		"another principal":        {arrange: certifiedHost("-h -n elsewhere"), refusal: "not known"},
		"expired":                  {arrange: certifiedHost("-h -n 127.0.0.1 -V 20200101:20200102"), refusal: "not known"},
		"authority of other hosts": {arrange: all(valid, typed(`echo "@cert-authority *.example $(cat ca.pub)" >.ssh/known_hosts`)), refusal: "not known"},
		"unknown CA, known key":    {arrange: all(valid, knownHosts(), plainKnown)},
		"revoked key inside":       {arrange: all(valid, typed(`echo "@revoked * $(cat host.pub)" >>.ssh/known_hosts`)), refusal: "revoked"},
		"revoked CA, known key":    {arrange: all(valid, plainKnown, typed(`echo "@revoked * $(cat ca.pub)" >>.ssh/known_hosts`)), refusal: "revoked"},
		"CASignatureAlgorithms":    {arrange: all(valid, configured("CASignatureAlgorithms ssh-ed25519")), refusal: "not known"},
		"only a certificate will do": {refusal: "does not verify",
			arrange: all(certifiedHost("-h -n elsewhere"), plainKnown, configured("HostKeyAlgorithms ssh-ed25519-cert-v01@openssh.com"))},
		"CA in RevokedHostKeys": {arrange: all(valid, inHome("RevokedHostKeys HOME/ca.pub")), refusal: "revoked"},
	})
}

func TestChecksHostKeysExactlyWhereSSHDoes(t *testing.T) {
	ownKey := func(kind string) func(*user) {
		return all(typed("ssh-keygen -q -N '' -f host -t "+kind), served("HostKey HOME/host"), typed(`echo "$2 $(cat host.pub)" >.ssh/known_hosts`))
	}
	agreeWithSSH(t, map[string]setUp{
		"tabs, CRLF and indents":  {arrange: knownHosts("# comment\r", "", "  other,NAME\tKEY\ta comment\r", "")},
		"an unknown marker":       {arrange: knownHosts("@trusted NAME KEY"), refusal: "not known"},
		"a CA line is no key":     {arrange: knownHosts("@cert-authority NAME KEY"), refusal: "not known"},
		"revoked for other hosts": {arrange: knownHosts("NAME KEY", "@revoked other KEY")},
		"another key on port 22":  {arrange: all(knownHosts("127.0.0.1 OTHER"), configured("StrictHostKeyChecking accept-new"))},
		"upper case":              {arrange: all(knownHosts("GaTe KEY"), configured("HostKeyAlias gAte"))},
		"changed":                 {arrange: knownHosts("NAME OTHER"), refusal: "has changed"},
		"the global file":         {arrange: all(typed("mv .ssh/known_hosts global"), inHome("GlobalKnownHostsFile HOME/absent HOME/global"))},
		"revoked in the global file": {refusal: "revoked",
			arrange: all(typed(`echo "@revoked * $1" >global`), inHome("GlobalKnownHostsFile HOME/global"))},
		"a file that cannot be read":    {arrange: inHome("GlobalKnownHostsFile HOME/.kube")},
		"a file that cannot be written": {arrange: inHome("StrictHostKeyChecking accept-new", "UserKnownHostsFile HOME/.kube")},
		"no file for a new host":        {arrange: configured("StrictHostKeyChecking no", "UserKnownHostsFile none"), refusal: "not known"},
		"strict":                        {arrange: all(knownHosts(), configured("StrictHostKeyChecking yes")), refusal: "not known"},
		"not strict":                    {arrange: all(knownHosts(), configured("StrictHostKeyChecking no"))},
		"no check for localhost":        {arrange: all(knownHosts(), configured("NoHostAuthenticationForLocalhost yes"))},
		"known by ECDSA alone":          {arrange: ownKey("ecdsa")},
		"known by RSA alone":            {arrange: ownKey("rsa -b 2048")},
		"RequiredRSASize":               {arrange: all(ownKey("rsa -b 2048"), configured("RequiredRSASize 3072")), refusal: "RequiredRSASize"},
		"HostKeyAlgorithms":             {arrange: configured("HostKeyAlgorithms ssh-ed25519")},
		"HostKeyAlgorithms, less some":  {arrange: all(ownKey("ecdsa"), configured("HostKeyAlgorithms -rsa*"))},
		"HostKeyAlgorithms, in order":   {arrange: configured("HostKeyAlgorithms ecdsa-sha2-nistp256,ssh-ed25519"), refusal: "has changed"},
		"HostKeyAlgorithms, none held":  {arrange: configured("HostKeyAlgorithms rsa-sha2-512"), refusal: "no host key algorithm"},
		"RevokedHostKeys":               {arrange: all(typed(`echo "$1" >revoked`), inHome("RevokedHostKeys HOME/revoked")), refusal: "revoked"},
		"RevokedHostKeys, missing":      {arrange: inHome("RevokedHostKeys HOME/absent"), refusal: "RevokedHostKeys"},
		"RevokedHostKeys, garbled":      {arrange: all(typed("echo junk >revoked"), inHome("RevokedHostKeys HOME/revoked")), refusal: "RevokedHostKeys"},
		"a revocation list": {refusal: "revoked",
			arrange: all(typed(`echo "$1" >key.pub; ssh-keygen -kq -f list key.pub`), inHome("RevokedHostKeys HOME/list"))},
		"a revocation list of others": {
			arrange: all(typed(`ssh-keygen -y -f .ssh/id_ed25519 >key.pub; ssh-keygen -kq -f list key.pub`), inHome("RevokedHostKeys HOME/list"))},
		"KnownHostsCommand": {
			arrange: all(typed("mv .ssh/known_hosts 'my hosts'"), inHome(`KnownHostsCommand /bin/sh -c 'grep -F "$0" "$1"' %H "HOME/my hosts"`))},
		"KnownHostsCommand that fails": {arrange: configured("KnownHostsCommand /bin/sh -c false"), refusal: "KnownHostsCommand failed"},
	})
}

func TestKeysAreRenewedWithoutAskingAboutTheHostAgain(t *testing.T) {
	u := newUser(t)
	all(served("RekeyLimit 16K"), knownHosts(), configured("UserKnownHostsFile /dev/null"))(u)
	terminal := u.OnTerminal(t.Context(), scoped("kubectl get --raw /openapi/v2 | wc -c")...)
	expect.Output(t, terminal.Output, `\[y/N\]`)
	terminal.Type("y\n")
	expect.Output(t, terminal.Output, `\d{7}`)
	expect.Equal(t, strings.Count(expect.Exit(t, terminal.Wait(), 0).Output, "[y/N]"), 1)
	expect.Output(t, u.bastion.Log, `(?s)direct_tcpip.*NEWKEYS received`)
}
