package completion

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/kubectl-belay/belay/internal/cause"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
)

const (
	pluginPrefix    = "kubectl-"
	completerPrefix = "kubectl_complete-"

	statusFailed cli.Status = 1
)

// fileName is the plugin's name as kubectl spells it in both kinds of file.
func fileName(command *cobra.Command) string {
	return strings.ReplaceAll(command.Root().Name(), "-", "_")
}

// Command gives the `completion` command of the plugin of that name.
func Command(plugin string, con *console.Console) *cobra.Command {
	var folder string
	install := &cobra.Command{
		Use:   "install [flags]",
		Short: "Write the file through which kubectl completes this plugin",
		Long: `Write the file through which kubectl completes this plugin, beside the plugin.
It lasts through upgrades. A file that Belay did not write is never replaced.

Exit status: 0 done; 1 failed; 2 bad usage.`,
		Example: fmt.Sprintf("  kubectl %s completion install\n  kubectl %[1]s completion install --dir ~/.local/bin", plugin),
		Args:    cli.ExactArgs(),
		RunE:    func(command *cobra.Command, _ []string) error { return failed(runInstall(command, con, folder)) },
	}
	install.Flags().StringVar(&folder, "dir", "", "Write it into this `DIR` of your PATH instead")
	uninstall := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove that file",
		Long: `Remove the file that "completion install" wrote, wherever it is on your PATH.

Exit status: 0 done; 1 failed; 2 bad usage.`,
		Example: fmt.Sprintf("  kubectl %s completion uninstall", plugin),
		Args:    cli.ExactArgs(),
		RunE:    func(command *cobra.Command, _ []string) error { return failed(runUninstall(command, con)) },
	}
	command := &cobra.Command{
		Use:   "completion COMMAND",
		Short: "Set up completion with the Tab key",
		Long: `Set up completion with the Tab key, in any shell where kubectl itself completes.
For that, see "kubectl completion --help".

Completion never prompts, and gives up within 2 s.`,
		Example: fmt.Sprintf("  kubectl %s completion install", plugin),
		Args: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			return cli.Hint(cli.Usage(fmt.Errorf("%q is not a command", args[0])), "for every shell: %s install", command.CommandPath())
		},
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(install, uninstall)
	return command
}

func failed(err error) error {
	if err == nil {
		return nil
	}
	return cli.WithStatus(err, statusFailed)
}

func runInstall(command *cobra.Command, con *console.Console, folder string) error {
	name := fileName(command)
	// Not os.Executable: krew keeps that in a folder of its version, which an upgrade deletes.
	plugin, err := exec.LookPath(pluginPrefix + name)
	if err != nil {
		return cli.Hint(fmt.Errorf("%s is not on your PATH, where kubectl looks for it", pluginPrefix+name), "add its folder to PATH, then run this again")
	}
	if folder == "" {
		folder = filepath.Dir(plugin)
	} else if !slices.ContainsFunc(pathFolders(), func(other string) bool { return sameFile(folder, other) }) {
		return cli.Hint(fmt.Errorf("%s is not a folder of your PATH, where kubectl looks", folder), "add it to PATH, or leave out --dir")
	}
	path := filepath.Join(folder, completerPrefix+name+completerSuffix)
	inForce, _ := exec.LookPath(completerPrefix + name)
	for _, other := range []string{path, inForce} {
		if _, err := os.Lstat(other); err == nil && !isOurs(other, name) {
			return cli.Hint(fmt.Errorf("Belay did not write %s; nothing was changed", console.ShortPath(other)), //nolint:staticcheck // a name
				"if you no longer need it: rm %s", shellescape.Quote(other))
		}
	}
	if _, err := os.Lstat(path); err == nil && sameFile(path, inForce) {
		con.Out.Printf("%s %s is already there.\n", con.Out.Good("✓"), console.ShortPath(path))
	} else if err := write(path, name); err != nil {
		return cli.Hint(fmt.Errorf("%s cannot be written: %w", console.ShortPath(path), cause.Root(err)),
			"choose another folder of your PATH with --dir DIR")
	} else {
		con.Out.Printf("%s Wrote %s\n", con.Out.Good("✓"), console.ShortPath(path))
	}
	con.Err.Printf("Tab works in any shell where kubectl itself completes: kubectl completion --help\n")
	con.Err.Printf("To take it back: %s uninstall\n", command.Parent().CommandPath())
	return nil
}

// write takes the place only of a file that was found to be ours.
func write(path, name string) error {
	content, err := completer(name)
	if err != nil {
		return err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755) //nolint:gosec // a program
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		_ = os.Remove(path)
	}
	return err
}

func runUninstall(command *cobra.Command, con *console.Console) error {
	name, removed := fileName(command), false
	for _, folder := range pathFolders() {
		path := filepath.Join(folder, completerPrefix+name+completerSuffix)
		if !isOurs(path, name) {
			continue
		}
		if err := os.Remove(path); err != nil {
			return cli.Hint(fmt.Errorf("%s cannot be removed: %w", console.ShortPath(path), cause.Root(err)),
				"as its owner: rm %s", shellescape.Quote(path))
		}
		con.Out.Printf("%s Removed %s\n", con.Out.Good("✓"), console.ShortPath(path))
		removed = true
	}
	if !removed {
		con.Out.Printf("Your PATH has no %s that Belay wrote.\n", completerPrefix+name)
	}
	return nil
}

// pathFolders leaves out the relative ones, from which kubectl runs nothing.
func pathFolders() []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(folder string) bool { return !filepath.IsAbs(folder) })
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
