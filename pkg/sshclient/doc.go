// Package sshclient makes verified SSH connections with the user's own OpenSSH set-up. Wherever
// `ssh -W` through a host works, it aims to connect, and wherever ssh refuses the host, so does it.
//
// Settings come from `ssh -G`, so Include and Match mean what they mean to ssh; where no ssh
// is installed, its defaults apply. A host key is always checked and a changed one always fails.
// Every step of connecting has a deadline, which stops only while a person answers a prompt.
// A hop that needs what x/crypto lacks is handed to the user's ssh, for as long as the connection lasts.
// It asks only through [Options.Prompter], and a failure is an [*Error] that names the hop.
//
// A [Client] is one login, and fails for good when it is lost. A [Link] only forwards, and heals.
package sshclient
