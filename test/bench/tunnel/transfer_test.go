//go:build bench

package tunnel

import (
	"bufio"
	"context"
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
)

const (
	transferSize = 1 << 30
	pluginPort   = "17001"
	sshPort      = "17002"
)

// forwarder is a process that holds a forward open.
type forwarder struct {
	*exec.Cmd
	port string
}

// startForwarder returns once the process has printed a line.
func startForwarder(ctx context.Context, port string, line ...string) (forwarder, error) {
	f := forwarder{exec.CommandContext(ctx, line[0], line[1:]...), port}
	f.Stderr = os.Stderr
	output, err := f.StdoutPipe()
	if err == nil {
		err = f.Start()
	}
	if err == nil {
		_, err = bufio.NewReader(output).ReadString('\n')
	}
	return f, err
}

func startPlugin(ctx context.Context, target string) (forwarder, error) {
	return startForwarder(ctx, pluginPort, "kubectl", "bastion", "run", "-L", pluginPort+":"+target, "--", "sh", "-c", "echo; exec sleep 3600")
}

func startSSH(ctx context.Context, target string) (forwarder, error) {
	return startForwarder(ctx, sshPort, "ssh", "-N", "-o", "PermitLocalCommand=yes", "-o", "LocalCommand=echo", "-L", sshPort+":"+target, "bastion")
}

func (f forwarder) stop() {
	_ = f.Process.Signal(syscall.SIGTERM)
	_ = f.Wait()
}

func (f forwarder) dial() (*net.TCPConn, error) {
	port, _ := strconv.Atoi(f.port)
	return net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
}

// memory gives a line of /proc/PID/status in MiB: VmRSS for now, VmHWM for the peak.
func (f forwarder) memory(line string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", f.Process.Pid))
	match := regexp.MustCompile(line + `:\s+(\d+) kB`).FindSubmatch(status)
	if match == nil {
		return 0, fmt.Errorf("no %s: %w", line, err)
	}
	kilobytes, err := strconv.ParseFloat(string(match[1]), 64)
	return kilobytes / 1024, err
}

func download(ctx context.Context) (figures, error) {
	return compare(ctx, source, func(conn *net.TCPConn, buffer []byte) (err error) {
		for moved := 0; moved < transferSize && err == nil; moved += len(buffer) {
			_, err = io.ReadFull(conn, buffer)
		}
		return err
	})
}

func upload(ctx context.Context) (figures, error) {
	return compare(ctx, sink, func(conn *net.TCPConn, buffer []byte) (err error) {
		for moved := 0; moved < transferSize && err == nil; moved += len(buffer) {
			_, err = conn.Write(buffer)
		}
		err = errors.Join(err, conn.CloseWrite())
		_, endErr := io.Copy(io.Discard, conn) // the sink closes once it has everything
		return errors.Join(err, endErr)
	})
}

func compare(ctx context.Context, target string, move func(*net.TCPConn, []byte) error) (figures, error) {
	plugin, err := startPlugin(ctx, target)
	if err != nil {
		return nil, err
	}
	defer plugin.stop()
	ssh, err := startSSH(ctx, target)
	if err != nil {
		return nil, err
	}
	defer ssh.stop()
	through := func(f forwarder) func() (float64, error) {
		return func() (float64, error) {
			began := time.Now()
			conn, err := f.dial()
			if err != nil {
				return 0, err
			}
			defer conn.Close()
			err = move(conn, make([]byte, 256<<10))
			return transferSize / (1 << 20) / time.Since(began).Seconds(), err
		}
	}
	rates, err := interleave(3, through(ssh), through(plugin))
	if err != nil {
		return nil, err
	}
	peak, err := plugin.memory("VmHWM")
	return figures{"ssh-MiB/s": rates[0], "plugin-MiB/s": rates[1], "plugin/ssh": rates[1] / rates[0], "peak-MiB": peak}, err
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

func connections(ctx context.Context) (figures, error) {
	plugin, err := startPlugin(ctx, echo)
	if err != nil {
		return nil, err
	}
	defer plugin.stop()
	measured := figures{}
	note := func(unit, line string) (err error) {
		measured[unit], err = plugin.memory(line)
		return err
	}
	if err := errors.Join(plugin.churn(1000), note("MiB-after-1000", "VmRSS"), plugin.churn(9000), note("MiB-after-10000", "VmRSS")); err != nil {
		return nil, err
	}
	for range 200 {
		conn, err := plugin.exchange(32 << 10)
		if err != nil {
			return nil, err
		}
		defer conn.Close()
	}
	return measured, note("peak-MiB-with-200-open", "VmHWM")
}
