package bastion

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/plugins/internal/completion"
)

// forwardStart is the [NAME=][LOCAL_PORT:] before a forward's target.
var forwardStart = regexp.MustCompile(`^([A-Za-z_]\w*=)?(\d+:)?`)

func (p *plugin) completions() completion.Sources {
	return completion.Sources{
		Kube: p.kube, Route: &p.route,
		Args: map[string]completion.Source{
			"bastion": completion.First(completeVerb), "set": completion.First(completion.Bastions(&p.route)),
		},
		Flags: map[string]completion.Source{
			"namespace": p.completeNamespace, "forward": p.completeForward, "login": p.completeContext,
		},
		AfterDash: map[string]completion.Source{
			"bastion": func(ctx context.Context, r completion.Request) completion.Reply {
				return p.askKubectl(ctx, r.Args, r.Typed)
			},
			"run": p.completeProgram,
		},
	}
}

// completeVerb waits for a first letter, so that kubectl's many verbs do not bury the plugin's few.
func completeVerb(_ context.Context, r completion.Request) completion.Reply {
	if r.Typed == "" {
		return completion.Reply{}
	}
	isOwn := func(verb string) bool { return verb == "run" || verb == "set" }
	return completion.Among(r.Typed, slices.DeleteFunc(slices.Clone(kubectlVerbs), isOwn))
}

func (p *plugin) completeContext(_ context.Context, r completion.Request) completion.Reply {
	config, err := p.kube.Load()
	if err != nil {
		return completion.Reply{}
	}
	return completion.Among(r.Typed, config.Contexts())
}

func (p *plugin) completeNamespace(ctx context.Context, r completion.Request) completion.Reply {
	return p.askKubectl(ctx, []string{"get", "namespaces"}, r.Typed)
}

// completeForward goes as far as the colon after [NAMESPACE/]KIND/NAME.
func (p *plugin) completeForward(ctx context.Context, r completion.Request) completion.Reply {
	target := strings.TrimPrefix(r.Typed, forwardStart.FindString(r.Typed))
	steps := strings.Split(target, "/")
	settled, typed := steps[:len(steps)-1], steps[len(steps)-1]
	var reply completion.Reply
	switch n := len(settled); {
	case n > 2:
	case n > 0 && isListable(settled[n-1]):
		args := []string{"get", settled[n-1]}
		if n == 2 {
			args = append(args, "--namespace="+settled[0])
		}
		for _, name := range p.askKubectl(ctx, args, typed).Choices {
			reply.Choices = append(reply.Choices, name+":")
		}
	case n == 0 || n == 1 && settled[0] != "selector":
		reply = completion.Among(typed, []string{"pod/", "svc/", "deploy/", "sts/", "selector/"})
	}
	return reply.After(strings.TrimSuffix(r.Typed, typed)).Unfinished()
}

func isListable(kind string) bool {
	return kind == "pod" || kind == "svc" || kind == "deploy" || kind == "sts"
}

// completeProgram knows the arguments of no program but kubectl.
func (p *plugin) completeProgram(ctx context.Context, r completion.Request) completion.Reply {
	switch {
	case len(r.Args) > 0 && r.Args[0] == "kubectl":
		return p.askKubectl(ctx, r.Args[1:], r.Typed)
	case len(r.Args) > 0 || r.Typed == "",
		strings.ContainsAny(r.Typed, `/\`) || strings.ContainsAny(r.Typed[:1], ".~"):
		return completion.Files()
	}
	var programs []string
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), r.Typed) {
				if _, err := exec.LookPath(filepath.Join(folder, entry.Name())); err == nil {
					programs = append(programs, entry.Name())
				}
			}
		}
	}
	return completion.Among(r.Typed, programs)
}
