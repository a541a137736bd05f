//go:build unix

// Command demo sets up a private cluster, tells Belay's story on it with real output, and cleans up.
// With FORCE_COLOR set, it prints what a terminal would get, even into a file.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/kubectl-belay/belay/test/internal/lab"
	"github.com/kubectl-belay/belay/test/internal/programs"
	"github.com/kubectl-belay/belay/test/internal/story"
)

func main() {
	// The signals stay caught until the end, so a second Ctrl-C cannot cut the clean-up short.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := run(ctx)
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	progress := story.Progress{Out: os.Stdout, Live: isTerminal()}
	obstacle := lab.Check(ctx)
	if obstacle != nil {
		fmt.Printf("The lab cannot run here, because %v. The demo uses loopback instead, with no kubelet.\n", obstacle)
	}
	fmt.Println("The first run fetches and builds for some minutes. Later runs reuse that work.")
	err := progress.Step("Fetching Kubernetes, etcd and OpenSSH", func() error {
		_, err := programs.Install(ctx, "cluster")
		return err
	})
	if err != nil {
		return err
	}
	if obstacle != nil {
		return onLoopback(ctx, progress)
	}
	return onLab(ctx, progress)
}

func onLab(ctx context.Context, progress story.Progress) error {
	err := progress.Step("Building the hosts' base system", func() error { return lab.Build(ctx) })
	if err != nil {
		return err
	}
	var l *lab.Lab
	err = progress.Step("Starting a kubeadm cluster with two workers behind a bastion", func() (err error) {
		l, err = lab.Up(ctx, "node1", "node2")
		return err
	})
	if err != nil {
		return err
	}
	stage, err := story.OnLab(ctx, l, progress)
	if err == nil {
		err = tell(ctx, stage)
	}
	return errors.Join(err, cleanUp(progress, stage, func() error { return l.Down(ctx) }))
}

func onLoopback(ctx context.Context, progress story.Progress) error {
	dir, err := os.MkdirTemp("", "belay-demo-")
	if err != nil {
		return err
	}
	stage, err := story.OnLoopback(ctx, dir, progress)
	if err == nil {
		err = tell(ctx, stage)
	}
	return errors.Join(err, cleanUp(progress, stage, func() error { return os.RemoveAll(dir) }))
}

func cleanUp(progress story.Progress, stage *story.Stage, removeRest func() error) error {
	fmt.Println()
	return progress.Step("Cleaning up", func() error {
		stage.Close()
		return removeRest()
	})
}

func tell(ctx context.Context, stage *story.Stage) error {
	stage.Columns = columns()
	leftOut, err := stage.Tell(ctx, os.Stdout)
	if err == nil && len(leftOut) > 0 {
		fmt.Println("\nLeft out, since they need a kubelet or a private network:")
		for _, command := range leftOut {
			fmt.Println("  " + command)
		}
	}
	return err
}

func isTerminal() bool { return term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("TERM") != "dumb" }

// columns is 0 where the output is to be plain.
func columns() uint16 {
	if os.Getenv("NO_COLOR") != "" {
		return 0
	}
	if size, err := pty.GetsizeFull(os.Stdout); err == nil && isTerminal() {
		return cmp.Or(size.Cols, story.RecordedColumns)
	}
	if os.Getenv("FORCE_COLOR") != "" {
		return story.RecordedColumns
	}
	return 0
}
