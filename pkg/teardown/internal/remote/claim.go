package remote

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The exit statuses of check_claim.
const (
	StatusClaimLost = 75
	StatusUnproved  = 76
)

// ErrClaimLost means that a later run has claimed the machine, or that the shell which took the claim has ended.
var ErrClaimLost = errors.New("this run has lost its claim on the machine, and does nothing more there")

// UnprovedError means that a credential has been put on the machine since the preflight.
type UnprovedError struct{ Path string }

func (e *UnprovedError) Error() string {
	return fmt.Sprintf("%s is a credential that this run did not prove, so it does nothing more there", e.Path)
}

// Stamps holds, by path, what StampFiles printed for each file in which a credential may lie.
// A file that did not exist has an empty stamp.
type Stamps map[string]string

// Unproved gives a credential that exists now, and is not the one that was there before. It gives "" if none is.
func (now Stamps) Unproved(before Stamps) string {
	for _, path := range slices.Sorted(maps.Keys(now)) {
		if now[path] != "" && now[path] != before[path] {
			return path
		}
	}
	return ""
}

// Claim takes the machine from any other run. From then on, every act and every round trip first checks on the
// machine that the claim is still this run's, and that each credential is either gone or the one that was proved.
func (c *Conn) Claim(ctx context.Context, proved Stamps) error {
	paths := slices.Sorted(maps.Keys(proved))
	var stamps strings.Builder
	for _, path := range paths {
		stamps.WriteString(proved[path])
	}
	guard := append([]string{rand.Text(), stamps.String()}, paths...)
	results, err := c.send(ctx, Timeout, TakeClaim.With(guard...))
	if err != nil {
		return err
	}
	if err := results[0].Err(); err != nil {
		return err
	}
	c.guard = guard
	return nil
}

// UnwatchCredentials keeps the claim, for a run that puts credentials on the machine itself.
func (c *Conn) UnwatchCredentials() {
	if len(c.guard) > 0 {
		c.guard = []string{c.guard[0], ""}
	}
}

// Lost says why the claim has ended, if a call has found that it has.
func (c *Conn) Lost() error { return c.lost }

// ShareClaim puts a second login to the same machine under the claim of the first.
func (c *Conn) ShareClaim(first *Conn) { c.guard = first.guard }

func lostClaim(result Result) error {
	switch result.Status {
	case StatusClaimLost:
		return ErrClaimLost
	case StatusUnproved:
		stamp, _, _ := strings.Cut(result.Stderr, "\n")
		_, path, _ := strings.Cut(stamp, " /")
		return &UnprovedError{"/" + path}
	}
	return nil
}
