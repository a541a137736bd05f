package hostkeys

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"

	"golang.org/x/crypto/ssh"
)

// isRevoked reads a RevokedHostKeys file: a list of keys, or one of OpenSSH's revocation lists.
// As in ssh, a file that cannot be read is an error.
func isRevoked(ctx context.Context, file string, key ssh.PublicKey) (bool, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return false, err
	}
	if bytes.HasPrefix(content, []byte("SSHKRL\n\x00")) {
		return inRevocationList(ctx, file, key)
	}
	for index, line := range bytes.Split(content, []byte("\n")) {
		line = bytes.TrimSpace(line)
		if len(line) == 0 || line[0] == '#' {
			continue
		}
		listed, _, _, _, err := ssh.ParseAuthorizedKey(line)
		if err != nil {
			return false, fmt.Errorf("%s:%d is not a public key", file, index+1)
		}
		certificate, isCertificate := key.(*ssh.Certificate)
		if same(plain(listed), plain(key)) || isCertificate && same(plain(listed), certificate.SignatureKey) {
			return true, nil
		}
	}
	return false, nil
}

func inRevocationList(ctx context.Context, list string, key ssh.PublicKey) (bool, error) {
	asked, err := os.CreateTemp("", "belay-*.pub")
	if err != nil {
		return false, err
	}
	defer os.Remove(asked.Name())
	_, err = asked.Write(ssh.MarshalAuthorizedKey(key))
	_ = asked.Close()
	if err != nil {
		return false, err
	}
	output, err := exec.CommandContext(ctx, "ssh-keygen", "-Q", "-f", list, asked.Name()).CombinedOutput()
	if err == nil || bytes.HasSuffix(bytes.TrimSpace(output), []byte("REVOKED")) {
		return err != nil, nil
	}
	return false, fmt.Errorf("ssh-keygen cannot read %s: %w", list, err)
}
