package etcd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/program"
)

// callTimeout bounds one etcdctl. Its own timeouts are shorter, so this is for the way to it.
const callTimeout = 15 * time.Second

// Runner runs etcdctl. It gives the standard output even if that fails.
type Runner func(ctx context.Context, args []string) (string, error)

// Client is as safe for concurrent use as its Runner.
type Client struct {
	etcdctl   Runner
	endpoints []string
	tls       []string
}

// NewClient talks to the member that server runs. It logs in as apiServer does, if that is given.
func NewClient(run Runner, server, apiServer program.Program) Client {
	c := Client{etcdctl: run, endpoints: []string{"http://localhost:2379"}}.At(server.List("advertise-client-urls")...)
	inItsView := func(flag string) string { return server.Absolute(server.Flag(flag)) }
	ca, certificate, key := inItsView("trusted-ca-file"), inItsView("cert-file"), inItsView("key-file")
	switch {
	case server.InPod() && certificate != "":
		key = path.Dir(certificate) + "/healthcheck-client.key"
		certificate = path.Dir(certificate) + "/healthcheck-client.crt"
	case apiServer.Flag("etcd-certfile") != "":
		ca = apiServer.File("etcd-cafile")
		certificate = apiServer.File("etcd-certfile")
		key = apiServer.File("etcd-keyfile")
	}
	for _, flag := range [][2]string{{"--cacert=", ca}, {"--cert=", certificate}, {"--key=", key}} {
		if flag[1] != "" {
			c.tls = append(c.tls, flag[0]+flag[1])
		}
	}
	return c
}

// At gives a client for other members. With no URL, it stays where it is.
func (c Client) At(urls ...string) Client {
	if len(urls) > 0 {
		c.endpoints = urls
	}
	return c
}

func (c Client) command(args ...string) []string {
	return slices.Concat([]string{"--endpoints=" + strings.Join(c.endpoints, ","), "--dial-timeout=3s"}, c.tls, args)
}

func (c Client) run(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, fmt.Errorf("etcdctl gave no answer within %s", callTimeout))
	defer cancel()
	return c.etcdctl(ctx, c.command(append([]string{"--command-timeout=4s"}, args...)...))
}

// decode goes by the output alone: etcdctl fails if any endpoint does, and still reports the others.
func decode[Answer any](ctx context.Context, c Client, args ...string) (answer Answer, err error) {
	output, err := c.run(ctx, append(args, "--write-out=json")...)
	if json.Unmarshal([]byte(output), &answer) != nil {
		return answer, cmp.Or(err, errors.New("etcdctl's answer is not understood"))
	}
	return answer, nil
}

type health struct {
	Endpoint, Error string
	Health          bool
}

// votes is also true of a member whose only fault is a full database, which etcdctl 3.5 and later call unhealthy.
func (h health) votes() bool {
	alarms, alarmed := strings.CutPrefix(h.Error, "Active Alarm(s):")
	return h.Health || alarmed && strings.TrimSpace(strings.ReplaceAll(alarms, "NOSPACE", "")) == ""
}

// Health says whether the member commits a request, which takes a quorum. It fails if etcdctl cannot say.
func (c Client) Health(ctx context.Context) (bool, error) {
	answers, err := decode[[]health](ctx, c, "endpoint", "health")
	return slices.ContainsFunc(answers, health.votes), err
}

// IsHealthy is false of a member that cannot be asked.
func (c Client) IsHealthy(ctx context.Context) bool {
	healthy, _ := c.Health(ctx)
	return healthy
}

// Members does not look at their health.
func (c Client) Members(ctx context.Context) ([]Member, error) {
	list, err := decode[struct{ Members []Member }](ctx, c, "member", "list")
	if err == nil && len(list.Members) == 0 {
		err = errors.New("etcd lists no members")
	}
	return list.Members, err
}

// Read asks for the members, their health and their leader.
func (c Client) Read(ctx context.Context) (Cluster, error) {
	members, err := c.Members(ctx)
	if err != nil {
		return Cluster{}, err
	}
	var urls []string
	for _, m := range members {
		if !m.IsLearner {
			urls = append(urls, m.ClientURLs...)
		}
	}
	answers, err := decode[[]health](ctx, c.At(urls...), "endpoint", "health")
	if err != nil {
		return Cluster{}, err
	}
	for i, m := range members {
		members[i].Healthy = slices.ContainsFunc(answers, func(h health) bool {
			// An address that two members give out, such as localhost, speaks for neither.
			sharers := slices.DeleteFunc(slices.Clone(urls), func(url string) bool { return url != h.Endpoint })
			return h.votes() && slices.Contains(m.ClientURLs, h.Endpoint) && len(sharers) == 1
		})
	}
	cluster := Cluster{Members: members}
	statuses, err := decode[[]struct{ Status struct{ Leader ID } }](ctx, c, "endpoint", "status")
	if len(statuses) > 0 {
		cluster.Leader = statuses[0].Status.Leader
	}
	return cluster, err
}

// Answers says that the member's process is there, even if it is a learner or is cut off from the others.
func (c Client) Answers(ctx context.Context, member Member) bool {
	if len(member.ClientURLs) == 0 {
		return false
	}
	type status struct {
		Status struct {
			Header struct {
				Member ID `json:"member_id"`
			}
		}
	}
	statuses, _ := decode[[]status](ctx, c.At(member.ClientURLs...), "endpoint", "status")
	return slices.ContainsFunc(statuses, func(s status) bool { return s.Status.Header.Member == member.ID })
}

// Get reads the member's own copy of a key, so it needs no quorum.
func (c Client) Get(ctx context.Context, key string) (string, error) {
	return c.run(ctx, "get", "--consistency=s", "--print-value-only", "--", key)
}

// Snapshot has etcdctl write one where it runs. Only the context bounds it.
func (c Client) Snapshot(ctx context.Context, file string) error {
	_, err := c.etcdctl(ctx, c.At(c.endpoints[0]).command("snapshot", "save", file))
	return err
}

// Complaint picks etcdctl's last word from its standard error, which is otherwise its client's log.
func Complaint(stderr string, otherwise error) error {
	lines := strings.Split(strings.TrimSpace(stderr), "\n")
	if last := strings.TrimPrefix(lines[len(lines)-1], "Error: "); last != "" {
		return errors.New(last)
	}
	return otherwise
}
