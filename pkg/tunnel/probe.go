package tunnel

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// Probe is the second half of Open, and is called once. It tries the pods last, since a credential
// plugin may need one of the hosts.
func (s *Scope) Probe(ctx context.Context) error {
	if s.options.Dial != nil && !s.options.Lazy {
		conn, err := s.options.Dial(ctx, "tcp", s.summary.Address)
		if err != nil {
			return err
		}
		s.spare.keep(conn, spareTime)
	}
	close(s.reached)

	hosts, forHosts := errgroup.WithContext(ctx)
	for _, address := range s.options.AllowHosts {
		hosts.Go(func() error {
			if err := touch(forHosts, s.options.DialHost, address); err != nil {
				return &TargetError{Target: "the allowed host " + address, Err: err}
			}
			return nil
		})
	}
	s.probeEach(forHosts, hosts, true)
	if err := hosts.Wait(); err != nil {
		return err
	}
	inCluster, forPods := errgroup.WithContext(ctx)
	s.probeEach(forPods, inCluster, false)
	return inCluster.Wait()
}

func (s *Scope) probeEach(ctx context.Context, group *errgroup.Group, toHost bool) {
	for _, f := range s.options.Forwards {
		if f.ToHost() == toHost {
			group.Go(func() error {
				if err := s.probeForward(ctx, f); err != nil {
					return s.blame(f, err)
				}
				return nil
			})
		}
	}
}

func (s *Scope) probeForward(ctx context.Context, f Forward) error {
	if f.ToHost() {
		return touch(ctx, s.options.DialHost, f.address)
	}
	client, err := s.podClient()
	if err != nil {
		return err
	}
	return client.Probe(ctx, s.podTarget(f))
}

func touch(ctx context.Context, dial DialFunc, address string) error {
	conn, err := dial(ctx, "tcp", address)
	if err == nil {
		_ = conn.Close()
	}
	return err
}
