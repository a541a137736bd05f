//go:build bench

package tunnel

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubectl-belay/belay/test/internal/expect"
	"github.com/kubectl-belay/belay/test/internal/shell"
)

const (
	transferSize = 512 << 20
	bufferSize   = 256 << 10
)

// forwarder is a process that holds a forward open.
type forwarder struct {
	*exec.Cmd
	port string
}

// startForwarder returns once the process has printed something that matches ready.
func (u *user) startForwarder(port, ready string, line ...string) forwarder {
	f := forwarder{u.command(line...), port}
	output := shell.NewLog()
	f.Stdout = output
	f.Stderr = output
	expect.NoError(u.b, f.Start())
	expect.Output(u.b, output, ready)
	return f
}

func (u *user) startPlugin(target string) forwarder {
	port := u.freePort()
	return u.startForwarder(port, "In another shell", "kubectl", "bastion", "serve", "-L", port+":"+target)
}

func (u *user) startSSH(target string) forwarder {
	port := u.freePort()
	return u.startForwarder(port, "ready",
		"ssh", "-N", "-o", "PermitLocalCommand=yes", "-o", "LocalCommand=echo ready", "-L", port+":"+target, "bastion")
}

func (f forwarder) stop() {
	_ = f.Process.Signal(syscall.SIGTERM)
	_ = f.Wait()
}

func (f forwarder) dial() (*net.TCPConn, error) {
	port, _ := strconv.Atoi(f.port)
	return net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
}

// reportMemory takes a line of /proc/PID/status: VmRSS for now, VmHWM for the peak.
func (u *user) reportMemory(f forwarder, line, unit string) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", f.Process.Pid))
	expect.NoError(u.b, err)
	kilobytes, err := strconv.ParseFloat(string(regexp.MustCompile(line + `:\s+(\d+) kB`).FindSubmatch(status)[1]), 64)
	expect.NoError(u.b, err)
	u.b.ReportMetric(kilobytes/1024, unit)
}

// serve gives the address of a server that handles each connection so.
func (u *user) serve(handle func(net.Conn)) string {
	listener, err := new(net.ListenConfig).Listen(u.b.Context(), "tcp", "127.0.0.1:0")
	expect.NoError(u.b, err)
	u.b.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

// move stops at the first error, and so does no harm to the probe's connection, which is closed at once.
func move(step func([]byte) (int, error)) (err error) {
	buffer := make([]byte, bufferSize)
	for moved := 0; moved < transferSize && err == nil; moved += len(buffer) {
		_, err = step(buffer)
	}
	return err
}

func send(conn net.Conn) error { return move(conn.Write) }

func receive(conn net.Conn) error {
	return move(func(buffer []byte) (int, error) { return io.ReadFull(conn, buffer) })
}

func download(u *user) {
	u.compare(u.serve(func(conn net.Conn) { _ = send(conn) }), receive)
}

func upload(u *user) {
	u.compare(u.serve(func(conn net.Conn) { _ = receive(conn) }), func(conn net.Conn) error {
		err := send(conn)
		_, endErr := io.Copy(io.Discard, conn) // the server closes once it has everything
		return errors.Join(err, endErr)
	})
}

func (u *user) compare(target string, transfer func(net.Conn) error) {
	plugin := u.startPlugin(target)
	defer plugin.stop()
	ssh := u.startSSH(target)
	defer ssh.stop()
	through := func(f forwarder) func() float64 {
		return func() float64 {
			began := time.Now()
			conn, err := f.dial()
			expect.NoError(u.b, err)
			defer conn.Close()
			expect.NoError(u.b, transfer(conn))
			return transferSize / (1 << 20) / time.Since(began).Seconds()
		}
	}
	rates := interleave(3, through(ssh), through(plugin))
	u.b.ReportMetric(rates[0], "ssh-MiB/s")
	u.b.ReportMetric(rates[1], "plugin-MiB/s")
	u.b.ReportMetric(rates[1]/rates[0], "plugin/ssh")
	u.reportMemory(plugin, "VmHWM", "peak-MiB")
}

// exchange leaves the connection open.
func (f forwarder) exchange(size int) (*net.TCPConn, error) {
	conn, err := f.dial()
	if err != nil {
		return nil, err
	}
	buffer := make([]byte, size)
	if _, err = conn.Write(buffer); err == nil {
		_, err = io.ReadFull(conn, buffer)
	}
	return conn, err
}

func (f forwarder) churn(count int) error {
	var group errgroup.Group
	group.SetLimit(16)
	for range count {
		group.Go(func() error {
			conn, err := f.exchange(1 << 10)
			if err != nil {
				return err
			}
			return conn.Close()
		})
	}
	return group.Wait()
}

func connections(u *user) {
	plugin := u.startPlugin(u.serve(func(conn net.Conn) { _, _ = io.Copy(conn, conn) }))
	defer plugin.stop()
	expect.NoError(u.b, plugin.churn(1000))
	u.reportMemory(plugin, "VmRSS", "MiB-after-1000")
	expect.NoError(u.b, plugin.churn(9000))
	u.reportMemory(plugin, "VmRSS", "MiB-after-10000")
	for range 200 {
		conn, err := plugin.exchange(32 << 10)
		expect.NoError(u.b, err)
		defer conn.Close()
	}
	u.reportMemory(plugin, "VmHWM", "peak-MiB-with-200-open")
}
