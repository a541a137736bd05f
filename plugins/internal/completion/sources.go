package completion

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubectl-belay/belay/pkg/kubeconfig"
	"github.com/kubectl-belay/belay/plugins/internal/cli"
	"github.com/kubectl-belay/belay/plugins/internal/console"
	"github.com/kubectl-belay/belay/plugins/internal/kubeflags"
	"github.com/kubectl-belay/belay/plugins/internal/route"
)

// Request is a command line up to the cursor. Its flags have been parsed.
type Request struct {
	Command *cobra.Command
	// Args are the arguments before Typed, which is the word at the cursor.
	Args  []string
	Typed string
}

// Source gives the choices for one flag, or for one command's arguments.
type Source func(context.Context, Request) Reply

// Sources are what a plugin adds to the choices that all three have. A name that no flag or
// command has is passed over.
type Sources struct {
	Kube  *kubeflags.Flags
	Route *route.Flags
	// Flags go by the flag's name. One that is not here gets the values of a cli.Choice, files for
	// a FILE, folders for a DIR, and else nothing.
	Flags map[string]Source
	// Args and AfterDash go by the command's name. AfterDash is for the words after "--".
	Args, AfterDash map[string]Source
}

// Paths is the source of files and folders.
func Paths(context.Context, Request) Reply { return Files() }

// First limits a source to a command's first argument.
func First(source Source) Source {
	return func(ctx context.Context, r Request) Reply {
		if len(r.Args) > 0 {
			return Reply{}
		}
		return source(ctx, r)
	}
}

// Machines is the source of a DEST: the aliases in ssh_config.
func Machines(flags *route.Flags) Source {
	return func(_ context.Context, r Request) Reply { return Dest(r.Typed, flags.Aliases()) }
}

// Bastions is Machines, with the word for no bastion.
func Bastions(flags *route.Flags) Source {
	return func(_ context.Context, r Request) Reply {
		if strings.ContainsAny(r.Typed, ",@") {
			return Dest(r.Typed, flags.Aliases())
		}
		return Among(r.Typed, append(flags.Aliases(), route.None))
	}
}

// Dest completes the last host of [USER@]HOST[,[USER@]HOST...].
func Dest(typed string, hosts []string) Reply {
	if at := strings.LastIndexAny(typed, ",@"); at >= 0 && typed[at] == '@' {
		return Among(typed[at+1:], hosts).After(typed[:at+1])
	}
	return InList(typed, hosts)
}

func (s Sources) answer(ctx context.Context, root *cobra.Command, words []string) Reply {
	s.Route.Unattended()
	last := len(words) - 1
	// cobra would take the flags after "--" for the plugin's own.
	if dash := slices.Index(words[:last], "--"); dash >= 0 {
		command, flags, err := root.Find(words[:dash])
		if source := s.AfterDash[command.Name()]; source != nil {
			if err != nil || command.ParseFlags(flags) != nil || command.Flags().NArg() > 0 {
				return Reply{}
			}
			return source(ctx, Request{command, words[dash+1 : last], words[last]})
		}
	}
	var answered bool
	s.register(root, func(source Source) cobra.CompletionFunc {
		return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			reply := source(ctx, Request{command, args, typed})
			answered = true
			return reply.Choices, reply.cobraDirective()
		}
	})
	var output strings.Builder
	root.SetErr(io.Discard)
	request := append([]string{cobra.ShellCompRequestCmd}, words...)
	cli.Run(root, console.Capturing(&output), request, func(*cobra.Command) cli.Statuses { return cli.Statuses{} })
	reply := ParseReply(output.String())
	if !answered { // cobra offers files for a line that it cannot parse
		return Reply{Choices: reply.Choices}
	}
	return reply
}

func (s Sources) register(root *cobra.Command, forCobra func(Source) cobra.CompletionFunc) {
	flags := map[string]Source{
		"via":     Bastions(s.Route),
		"context": s.entries((*kubeconfig.Config).Contexts),
		"cluster": s.entries((*kubeconfig.Config).Clusters),
		"user":    s.entries(usersOf),

		"certificate-authority": Paths, "client-certificate": Paths, "client-key": Paths, "cache-dir": folders,
	}
	maps.Copy(flags, s.Flags)
	for command := range cli.Commands(root) {
		if source := s.Args[command.Name()]; source != nil {
			command.ValidArgsFunction = forCobra(source)
		}
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			source := flags[flag.Name]
			if source == nil {
				source = byKind(flag)
			}
			// This fails only for a flag that another command shares, and has registered.
			_ = command.RegisterFlagCompletionFunc(flag.Name, forCobra(source))
		})
	}
}

func byKind(flag *pflag.Flag) Source {
	switch kind, _ := pflag.UnquoteUsage(flag); kind {
	case "FILE":
		return Paths
	case "DIR":
		return folders
	}
	return func(_ context.Context, r Request) Reply { return Among(r.Typed, cli.Choices(flag)) }
}

func folders(context.Context, Request) Reply { return Folders() }

func (s Sources) entries(names func(*kubeconfig.Config) []string) Source {
	return func(_ context.Context, r Request) Reply {
		config, err := s.Kube.Load()
		if err != nil {
			return Reply{}
		}
		return Among(r.Typed, names(config))
	}
}

func usersOf(config *kubeconfig.Config) []string {
	var users []string
	for _, context := range config.Contexts() {
		users = append(users, config.Uses(context, kubeconfig.KindUser))
	}
	return users
}
