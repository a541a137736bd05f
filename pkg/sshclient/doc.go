// Package sshclient makes verified SSH connections with the user's own OpenSSH set-up.
//
// Settings come from `ssh -G`, so Include and Match mean what they mean to ssh; where no ssh
// is installed, its defaults apply. A host key is always checked and a changed one always fails.
// Every step of connecting has a deadline, which stops only while a person answers a prompt.
//
// A Client is one login, and fails for good when it is lost. A Link only forwards, and heals.
package sshclient
