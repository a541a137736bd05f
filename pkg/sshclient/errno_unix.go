//go:build unix

package sshclient

import "syscall"

const connectionRefused = syscall.ECONNREFUSED
