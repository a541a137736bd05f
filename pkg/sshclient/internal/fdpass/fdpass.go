//go:build unix

// Package fdpass hands sockets between processes, as OpenSSH does.
package fdpass

import (
	"errors"
	"net"
	"os"
	"syscall"
)

// Pair gives two connected sockets: one to use, and one for another process.
func Pair() (*net.UnixConn, *os.File, error) {
	syscall.ForkLock.RLock() // macOS cannot make them close-on-exec in one step
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(ends[0])
		syscall.CloseOnExec(ends[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, err
	}
	far := os.NewFile(uintptr(ends[1]), "socket")
	near, err := adopt(ends[0])
	if err != nil {
		_ = far.Close()
		return nil, nil, err
	}
	return near.(*net.UnixConn), far, nil
}

// Send leaves the file open here too.
func Send(over *net.UnixConn, file *os.File) error {
	_, _, err := over.WriteMsgUnix([]byte{0}, syscall.UnixRights(int(file.Fd())), nil)
	return err
}

// Receive waits for one socket.
func Receive(over *net.UnixConn) (net.Conn, error) {
	control := make([]byte, syscall.CmsgSpace(4))
	_, size, _, _, err := over.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil, err
	}
	if messages, _ := syscall.ParseSocketControlMessage(control[:size]); len(messages) == 1 {
		if descriptors, _ := syscall.ParseUnixRights(&messages[0]); len(descriptors) > 0 {
			return adopt(descriptors[0])
		}
	}
	return nil, errors.New("it passed no socket")
}

func adopt(descriptor int) (net.Conn, error) {
	file := os.NewFile(uintptr(descriptor), "socket")
	defer file.Close()
	return net.FileConn(file)
}
